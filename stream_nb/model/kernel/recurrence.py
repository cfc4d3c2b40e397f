"""Noticing subjects, such as customers, that come again and again with the same label.

Whatever is fine enough to tell them apart would learn them by heart. So while they recur, fine
bins are left out, and pairs and trees learn from a sample with about one example for each run of
a subject's label.
"""

from typing import Any

import numpy as np

from stream_nb.columns.jit import step, wide
from stream_nb.model.kernel.state import BUCKET_BITS, LONG, WAYS, Array, Row, Tally, Weights

MISS, ALARM = 2.0, 24.0  # what an example that is no repeat takes off `Tally.repeats`; its limit
MEMORY = 100  # examples of the rarest class, over which its share of first ones is taken
FEWEST_SUBJECTS = 64  # fewer are sources, such as sensors, whose labels merely come in runs
TURN = 128  # an entry's last byte counts up to twice this, and the subject is then sampled
_MIX = 0x2545F4914F6CDD1D


@step
def fingerprint(row: Row) -> int:
    """Stands in for an id. Rows without a fraction give 0, since they are often alike by chance."""
    mixed: Any = 0
    has_fraction = False
    for f in range(len(row.values)):
        x = row.values[f]
        has_fraction |= x > np.floor(x)
        mixed = (mixed ^ (mixed >> 32) ^ (np.float64(x).view(np.int64) if x == x else 0)) * _MIX
    mixed = (mixed ^ (mixed >> 32)) * _MIX  # a round number differs only in its high bits
    return (mixed >> 32) & 0xFFFFFFFF if has_fraction else 0


@step
def _enter(tally: Tally, seen: Array, subject: int, label: int) -> tuple[bool, bool]:
    """Whether it last came with this label, and whether it is sampled.

    Even and odd classes have a half of `seen` each, so a common class cannot crowd out a rare one.
    An entry holds the rest of the subject's hash, 4 bits of its label, and its place in the turn.
    """
    now, bucket = tally.scalars[0], subject & ((1 << BUCKET_BITS) - 1)
    own, other = seen[label & 1, bucket], seen[~label & 1, bucket]
    tag, found, is_known = 2 * (subject >> BUCKET_BITS) + 1, WAYS - 1, False
    for way in range(WAYS):
        if other[way] >> 12 == tag:
            other[way], is_known = 0, True
        if own[way] >> 12 == tag:
            found, is_known = way, True
    now["subjects"] += not is_known
    named = tag << 4 | label & 15
    is_repeat = own[found] >> 8 == named
    draw = (now["version"] ^ subject) * _MIX
    place = wide(own[found]) & 255 if is_repeat else TURN + (draw >> 56) % TURN
    place += int(TURN * now["sampled_share"] + (draw >> 40) % TURN / TURN)
    is_sampled = place >= 2 * TURN or not now["recurring"]
    if is_sampled:  # a whole turn must pass; and more at first, lest all come round on one day
        place = TURN if is_repeat and now["recurring"] else (draw >> 48) % TURN
    for way in range(found, 0, -1):
        own[way] = own[way - 1]
    own[0] = named << 8 | place
    return is_repeat, is_sampled


@step
def note(tally: Tally, seen: Array, subject: int, label: int) -> bool:
    """Count an example, and say whether pairs and trees may learn from it."""
    now, is_repeat, is_sampled = tally.scalars[0], False, True
    if subject:
        is_repeat, is_sampled = _enter(tally, seen, subject, label)
    own, total, is_rarest = tally.unweighted_mass[label, LONG], tally.unit[LONG], now["known"] > 1
    suspicion = 0.0
    for k in range(now["known"]):
        total += tally.unweighted_mass[k, LONG]
        is_rarest &= tally.unweighted_mass[k, LONG] >= own
        suspicion += tally.repeats[k]
    repeats = tally.repeats[label] + (1 - own / total if is_repeat else -MISS)
    tally.repeats[label] = min(max(repeats, 0.0), ALARM)
    if repeats >= ALARM and now["subjects"] >= FEWEST_SUBJECTS:
        now["recurs_until"] = 2 * now["version"]
    if is_rarest:
        memory = min(tally.examples[label] + 1, 10 * MEMORY)
        now["first_share"] += (1 - is_repeat - now["first_share"]) / memory
        now["sampled_share"] += (1 - is_repeat - now["sampled_share"]) / MEMORY
    if now["recurring"]:
        return is_sampled or (now["known"] < 2 and not is_repeat)
    now["sampled_share"] = 0.0
    return not (is_repeat and suspicion > ALARM / 4 and now["subjects"] >= FEWEST_SUBJECTS)


@step
def leave_out_pairs(weights: Weights, row: Row, pairs: int, known: int) -> None:
    """From the row's keys, evidence and scores."""
    for table in range(len(row.keys) - pairs, len(row.keys)):
        row.keys[table], row.entries[table] = 0, -1
        for k in range(known):
            for j in range(2 + 2 * table, 4 + 2 * table):
                row.scores[k] -= (weights.value[j] + weights.own[k, j]) * row.evidence[k, j]
                row.evidence[k, j] = 0
