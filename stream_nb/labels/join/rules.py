"""The rules of the join, applied to one partition's records in order.

The index's entries hang in chains, newest first: an id's examples in one hash bucket, and its
labels in the next. A search stops at the first entry that is too old, so a record that comes in
order takes a few steps, however many its id has had.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.batch import FOREVER
from stream_nb.columns.jit import entry, step
from stream_nb.columns.rows import MISSING, Codes, Ints
from stream_nb.labels.due import LABEL_OUTCOMES
from stream_nb.labels.join.join_records import JoinRecords

Integer = int | np.int64  # Numba compiles a function again for each plain constant that it is given

BLOCK = 4_096  # entries are numbered, and their memory is reused, in blocks of this many
END = -1  # of a chain

# An entry's state. The lowest bit is logged apart from the others, as only it changes.
GONE = 0
WAITING = 2
DONE = 3  # no longer waiting, but it still counts for min_gap
KEY = 4  # the record key of the entry before it, where that is not its id
LABEL = 6  # plus twice its class's code

MATCHED, UNMATCHED, LATE, REPEATED = range(4)
EARLY, DEFAULTED, EXPIRED, ERASED, THINNED, TOO_OLD, NO_ID, UNLEARNED = range(
    4, len(LABEL_OUTCOMES)
)


class Entries(NamedTuple):
    ids: Ints
    times: Ints
    states: NDArray[np.int16]
    links: Codes  # the next slot in the chain
    heads: Codes  # the first slot of each chain; their number is a power of two


class Rules(NamedTuple):
    wait: int
    grace: int
    min_gap: int
    default: int  # a class's code, or MISSING
    unknown: int  # with a default: the code of a label that was rejected, dated when it came
    treated: int  # the code of a campaign's event, dated `treated_for` after it; or MISSING
    treated_for: int  # it spoils the predictions so long before and after it
    deferred: bool  # an example is learned when it is due, not when its label comes
    void_until: int  # labels for predictions up to here may have gone to other partitions


class Changes(NamedTuple):
    """Each entry that was settled or erased, in order, and each event learned by its own label."""

    after: Ints  # the record that led to it, or -1
    slots: Ints  # END for such an event
    states: Ints  # what the entry's state was
    labels: Ints  # the class to learn, or MISSING
    treated: Ints  # 1 if a campaign reached its id within a wait of it


class RuleResults(NamedTuple):
    """What `apply_rules` fills in."""

    placed: Ints  # each record's new slot, or END
    log: Ints  # `Changes`, a row each
    tally: Ints  # by outcome
    counts: Ints  # entries in the index, and rows in `log`


SIZE, LOGGED = range(2)


@entry
def apply_rules(
    index: Entries, rules: Rules, records: JoinRecords, due_times: Ints, due: Ints, out: RuleResults
) -> None:
    """Each row of `due` is a record, and the slot (or ~record) that falls due after it."""
    next_due = 0
    for at in range(len(out.placed) + 1):
        while next_due < len(due) and due[next_due, 0] < at:
            slot = due[next_due, 1] if due[next_due, 1] >= 0 else out.placed[~due[next_due, 1]]
            if slot != END and index.states[slot] == WAITING:
                _fall_due(index, rules, slot, at - 1, out)
            next_due += 1
        if at == len(out.placed):
            break
        who, when, label = records.ids[at], records.times[at], records.labels[at]
        if label != MISSING and (label == rules.unknown or label == rules.treated):
            state = LABEL + 2 * label
        elif label != MISSING:
            state = _take_label(index, rules, records, at, due_times[at], out)
        elif records.rows[at] != MISSING:
            state, label = _take_event(index, rules, who, when, due_times[at], out)
        else:
            state = GONE
            _erase(index, who, at, out)
        if state != GONE:
            slot = out.placed[at] = _add(index, who, records.keys[at], when, state, out)
            if state == WAITING and label != MISSING and not rules.deferred:
                _finish(index, slot, label, at, out)


@step
def _fall_due(index: Entries, rules: Rules, slot: int, at: int, out: RuleResults) -> None:
    who, when = index.ids[slot], index.times[slot]
    label = _label_for(index, rules, who, when)
    if when <= rules.void_until:  # the matched ones alone would be a biased sample
        label = MISSING
    elif label == MISSING and not _has_entry(index, who, rules.unknown, when, np.int64(FOREVER)):
        label = rules.default
        out.tally[DEFAULTED] += label != MISSING
    out.tally[EXPIRED] += label == MISSING
    _finish(index, slot, label, at, out)
    if label != MISSING and _has_entry(
        index, who, rules.treated, when, when + 2 * rules.treated_for
    ):
        out.log[out.counts[LOGGED] - 1, 4] = 1
        out.tally[UNLEARNED] += 1


@step
def _take_event(
    index: Entries, rules: Rules, who: int, when: int, due_until: int, out: RuleResults
) -> tuple[int, int]:
    """Return the state of the event's entry, and its label if that came first."""
    if when <= due_until:  # its label may be forgotten, so a default could be wrong
        out.tally[TOO_OLD] += 1
        return GONE, MISSING
    slot = index.heads[who & (len(index.heads) - 1)] if rules.min_gap else END
    while slot != END and index.times[slot] > when - rules.min_gap:
        example = index.ids[slot] == who and WAITING <= index.states[slot] <= DONE
        if example and index.times[slot] < when + rules.min_gap:
            out.tally[THINNED] += 1
            return GONE, MISSING
        slot = index.links[slot]
    label = _label_for(index, rules, who, when)
    out.tally[EARLY] += label != MISSING
    return WAITING, label


@step
def _take_label(
    index: Entries, rules: Rules, records: JoinRecords, at: int, due_until: int, out: RuleResults
) -> int:
    """Return the state of the label's entry. If `deferred`, `_fall_due` applies it later."""
    who, when, label = records.ids[at], records.times[at], records.labels[at]
    previous, repeated = _previous_label(index, rules, who, when, label)
    outcome = LATE if when - rules.wait <= due_until else UNMATCHED
    slot = index.heads[who & (len(index.heads) - 1)]
    while slot != END and index.times[slot] >= when - rules.wait:
        example = index.ids[slot] == who and WAITING <= index.states[slot] <= DONE
        if example and index.times[slot] <= when:
            if index.states[slot] == DONE and outcome == UNMATCHED:
                outcome = LATE if rules.deferred else REPEATED
            if not rules.deferred and index.times[slot] <= previous:
                break  # that label has dealt with the rest
            if index.states[slot] == WAITING:
                outcome = MATCHED
                if rules.deferred:
                    break
                _finish(index, slot, label, at, out)
        slot = index.links[slot]
    if records.rows[at] != MISSING and outcome != MATCHED:
        _log(np.int64(END), np.int64(GONE), label, at, out)
    else:
        out.tally[REPEATED if repeated and when > due_until else outcome] += 1
    return GONE if repeated or when <= due_until else LABEL + 2 * label


@step
def _previous_label(
    index: Entries, rules: Rules, who: int, when: int, label: int
) -> tuple[int, bool]:
    """The time of the id's last label up to `when`, and whether this very label is known."""
    previous = when - rules.wait - 1
    slot = index.heads[(who + 1) & (len(index.heads) - 1)]
    while slot != END and index.times[slot] >= previous:
        if index.ids[slot] == who and index.states[slot] >= LABEL and index.times[slot] <= when:
            previous = index.times[slot]
            if previous == when and index.states[slot] == LABEL + 2 * label:
                return previous, True
        slot = index.links[slot]
    return previous, False


@step
def _label_for(index: Entries, rules: Rules, who: int, when: int) -> int:
    """With a default the newest label wins. Without, the oldest does, as it would in order."""
    label = MISSING
    slot = index.heads[(who + 1) & (len(index.heads) - 1)]
    while slot != END and index.times[slot] >= when:
        state = index.states[slot]
        usable = state >= LABEL and state != LABEL + 2 * rules.unknown
        usable &= state != LABEL + 2 * rules.treated
        if index.ids[slot] == who and usable and index.times[slot] <= when + rules.wait:
            label = (state - LABEL) // 2
            if rules.default != MISSING:
                break
        slot = index.links[slot]
    return label


@step
def _has_entry(index: Entries, who: int, code: int, first: int, last: Integer) -> bool:
    """Whether this id has a label with that code, dated from `first` to `last`."""
    slot = index.heads[(who + 1) & (len(index.heads) - 1)]
    while slot != END and index.times[slot] >= first and code != MISSING:
        own = index.ids[slot] == who and index.states[slot] == LABEL + 2 * code
        if own and index.times[slot] <= last:
            return True
        slot = index.links[slot]
    return False


@step
def _erase(index: Entries, who: int, at: int, out: RuleResults) -> None:
    for bucket in range(2):
        slot = index.heads[(who + bucket) & (len(index.heads) - 1)]
        while slot != END:
            if index.ids[slot] == who and index.states[slot] != GONE:
                first = slot - (index.states[slot] == KEY)
                paired = first + 1 < out.counts[SIZE] and index.states[first + 1] == KEY
                for erased in range(first, first + 1 + paired):
                    out.tally[ERASED] += index.states[erased] == WAITING
                    _log(erased, np.int64(index.states[erased]), np.int64(MISSING), at, out)
                    index.states[erased] = GONE
            slot = index.links[slot]


@step
def _add(index: Entries, who: int, key: int, when: int, state: int, out: RuleResults) -> int:
    slot: int = out.counts[SIZE]
    end = slot + 1
    if key != who:
        slot += end % BLOCK == 0  # a pair stays in one block
        end = slot + 2
        index.ids[slot + 1], index.times[slot + 1], index.states[slot + 1] = key, when, KEY
    index.ids[slot], index.times[slot], index.states[slot] = who, when, state
    link(index, slot, end, np.int64(FOREVER))
    out.counts[SIZE] = end
    return slot


@step
def _finish(index: Entries, slot: int, label: int, at: int, out: RuleResults) -> None:
    _log(np.int64(slot), np.int64(WAITING), label, at, out)
    index.states[slot] = DONE


@step
def _log(slot: Integer, state: Integer, label: Integer, at: int, out: RuleResults) -> None:
    row = out.counts[LOGGED]
    assert row < len(out.log)
    out.log[row, 0], out.log[row, 1], out.log[row, 2], out.log[row, 3] = at, slot, state, label
    out.log[row, 4] = 0
    out.counts[LOGGED] += 1


@entry
def link(index: Entries, start: int, end: int, newest: Integer) -> Integer:
    """Put a run of slots into their chains, each before the others of its time.

    No linked entry is newer than `newest`, which spares a cache miss for each that comes in order.
    """
    for slot in range(start, end):
        if index.states[slot] >= WAITING:
            bucket = (index.ids[slot] + (index.states[slot] >= KEY)) & (len(index.heads) - 1)
            before, after = END, index.heads[bucket]
            newest = max(newest, index.times[slot])
            in_order = index.times[slot] == newest
            while not in_order and after != END and index.times[after] > index.times[slot]:
                before, after = after, index.links[after]
            index.links[slot] = after
            if before == END:
                index.heads[bucket] = slot
            else:
                index.links[before] = slot
    return newest


@entry
def reach(index: Entries, rules: Rules, records: JoinRecords, counts: Ints) -> None:
    """Count the entries that each record could settle at once, or erase."""
    for at in range(len(counts)):
        who, when, label = records.ids[at], records.times[at], records.labels[at]
        if label != MISSING and not rules.deferred:
            previous = _previous_label(index, rules, who, when, label)[0]
            slot = index.heads[who & (len(index.heads) - 1)]
            while slot != END and index.times[slot] > previous:
                counts[at] += index.ids[slot] == who and index.states[slot] == WAITING
                slot = index.links[slot]
        elif label == MISSING and records.rows[at] == MISSING:
            for bucket in range(2):
                slot = index.heads[(who + bucket) & (len(index.heads) - 1)]
                while slot != END:
                    counts[at] += index.ids[slot] == who and index.states[slot] != GONE
                    slot = index.links[slot]
