"""The rules of the join, applied to one partition's records in order.

The table's entries hang in chains, one for each hash bucket, newest first. So a search stops at
the first entry that is too old, and an event that comes in order costs one step.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from stream_nb.engine.join.arrivals import Arrivals
from stream_nb.engine.outcome import LABEL_OUTCOMES
from stream_nb.model.rows import MISSING, Codes, Ints

BLOCK = 4_096  # entries are numbered, and their memory is reused, in blocks of this many
END = -1  # of a chain

# An entry's mark. The lowest bit is logged apart from the others, as only it changes.
GONE = 0
WAITING = 2
DONE = 3  # no longer waiting, but it still counts for min_gap
KEY = 4  # the record key of the entry before it, where that is not its id
LABEL = 6  # plus twice its class's code

MATCHED, UNMATCHED, LATE, REPEATED, EARLY, DEFAULTED, EXPIRED, ERASED, THINNED, TOO_OLD = range(
    len(LABEL_OUTCOMES)
)


class Entries(NamedTuple):
    ids: Ints
    times: Ints
    marks: NDArray[np.int16]
    links: Codes  # the next slot in the chain
    heads: Codes  # the first slot of each chain; their number is a power of two


class Rules(NamedTuple):
    wait: int
    grace: int
    min_gap: int
    default: int  # a class's code, or MISSING


class Changes(NamedTuple):
    """Each entry that was settled or erased, in order, and each event learned by its own label."""

    after: Ints  # the arrival that led to it, or -1
    slots: Ints  # END for such an event
    marks: Ints  # what the entry's mark was
    labels: Ints  # the class to learn, or MISSING


@njit(cache=True)
def walk(
    entries: Entries,
    size: int,
    rules: Rules,
    arrivals: Arrivals,
    horizons: Ints,
    due: Ints,
    due_after: Ints,
    placed: Ints,
    log: Ints,
    tally: Ints,
) -> tuple[int, int]:
    """Return the table's new size, and how many changes were written to the rows of `log`.

    `due` holds slots, or ~i for the entry of arrival i. `placed` gets each arrival's slot.
    """
    ids, times, marks, links, heads = entries
    count = np.int64(0)
    next_due = 0
    for at in range(len(placed) + 1):
        while next_due < len(due) and due_after[next_due] < at:
            slot = due[next_due] if due[next_due] >= 0 else placed[~due[next_due]]
            next_due += 1
            if slot == END or marks[slot] != WAITING:
                continue
            label, _ = _look_up(entries, rules, ids[slot], times[slot])
            if label == MISSING:
                label = rules.default
                tally[EXPIRED if label == MISSING else DEFAULTED] += 1
            count = _note(log, count, at - 1, slot, np.int64(WAITING), label)
            marks[slot] = DONE
        if at == len(placed):
            break

        who, when, label = arrivals.ids[at], arrivals.times[at], arrivals.labels[at]
        mark = GONE
        if label != MISSING:
            outcome = LATE if when - rules.wait <= horizons[at] else UNMATCHED
            mark = LABEL + 2 * label if when > horizons[at] else GONE
            found = False
            slot = heads[who & (len(heads) - 1)]
            while slot != END and times[slot] >= when - rules.wait:
                if ids[slot] == who and times[slot] <= when:
                    if marks[slot] == WAITING:
                        found = True
                        if rules.default == MISSING:
                            count = _note(log, count, at, slot, np.int64(WAITING), label)
                            marks[slot] = DONE
                    elif marks[slot] == DONE and outcome == UNMATCHED:
                        outcome = REPEATED if rules.default == MISSING else LATE
                    elif marks[slot] == mark != GONE and times[slot] == when:
                        mark = GONE
                slot = links[slot]
            if arrivals.rows[at] != MISSING and not found:
                count = _note(log, count, at, np.int64(END), np.int64(GONE), label)
            elif mark == GONE and when > horizons[at]:
                tally[REPEATED] += 1
            else:
                tally[MATCHED if found else outcome] += 1
        elif arrivals.rows[at] == MISSING:
            slot = heads[who & (len(heads) - 1)]
            while slot != END:
                if ids[slot] == who and marks[slot] != GONE:
                    first = slot - 1 if marks[slot] == KEY else slot
                    paired = first + 1 < size and marks[first + 1] == KEY
                    for erased in range(first, first + 1 + paired):
                        tally[ERASED] += marks[erased] == WAITING
                        was = np.int64(marks[erased])
                        count = _note(log, count, at, erased, was, np.int64(MISSING))
                        marks[erased] = GONE
                slot = links[slot]
        elif when <= horizons[at]:  # its label may be forgotten, so a default could be wrong
            tally[TOO_OLD] += 1
        else:
            label, crowded = _look_up(entries, rules, who, when)
            if crowded:
                tally[THINNED] += 1
            else:
                mark = WAITING
                tally[EARLY] += label != MISSING

        if mark != GONE:
            paired = arrivals.keys[at] != who
            size += paired and (size + 1) % BLOCK == 0  # a pair stays in one block
            placed[at] = size
            if mark == WAITING and label != MISSING and rules.default == MISSING:
                count = _note(log, count, at, size, np.int64(WAITING), label)
                mark = DONE
            ids[size], times[size], marks[size] = who, when, mark
            if paired:
                ids[size + 1], times[size + 1], marks[size + 1] = arrivals.keys[at], when, KEY
            link(entries, size, size + 1 + paired)
            size += 1 + paired
    return size, count  # type: ignore[return-value]


@njit(cache=True)
def _look_up(entries: Entries, rules: Rules, who: int, when: int) -> tuple[int, bool]:
    """The label for a prediction, and whether the id has another example within min_gap.

    With a default the newest label wins. Without, the oldest does, as it would have in order.
    """
    label, crowded = MISSING, False
    slot = entries.heads[who & (len(entries.heads) - 1)]
    while slot != END and entries.times[slot] >= when - rules.min_gap:
        if entries.ids[slot] == who:
            mark, ahead = entries.marks[slot], entries.times[slot] - when
            if WAITING <= mark <= DONE:
                crowded |= -rules.min_gap < ahead < rules.min_gap
            elif mark >= LABEL and 0 <= ahead <= rules.wait:
                label = (mark - LABEL) // 2 if MISSING in (label, rules.default) else label
        slot = entries.links[slot]
    return label, crowded


@njit(cache=True)
def _note(log: Ints, count: int, after: int, slot: int, mark: int, label: int) -> int:
    log[count, 0], log[count, 1], log[count, 2], log[count, 3] = after, slot, mark, label
    return count + 1


@njit(cache=True)
def link(entries: Entries, start: int, end: int) -> None:
    """Put a run of slots into their chains, each before the others of its time."""
    ids, times, marks, links, heads = entries
    for slot in range(start, end):
        if marks[slot] >= WAITING:
            bucket = ids[slot] & (len(heads) - 1)
            before, after = END, heads[bucket]
            while after != END and times[after] > times[slot]:
                before, after = after, links[after]
            links[slot] = after
            if before == END:
                heads[bucket] = slot
            else:
                links[before] = slot


@njit(cache=True)
def count_entries(entries: Entries, who: Ints, marks: Ints, counts: Ints) -> None:
    """Count each id's entries that have the given mark, or any mark for GONE."""
    for at in range(len(who)):
        slot = entries.heads[who[at] & (len(entries.heads) - 1)]
        while slot != END:
            mark = entries.marks[slot]
            if entries.ids[slot] == who[at] and mark != GONE:
                counts[at] += marks[at] == GONE or marks[at] == mark
            slot = entries.links[slot]
