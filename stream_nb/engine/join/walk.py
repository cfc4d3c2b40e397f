"""The rules of the join, applied to one partition's records in order.

The table's entries hang in chains, newest first: an id's examples in one hash bucket, and its
labels in the next. A search stops at the first entry that is too old, so a record that comes in
order takes a few steps, however many its id has had.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.engine.join.arrivals import Arrivals
from stream_nb.engine.join.clocks import FOREVER
from stream_nb.engine.outcome import LABEL_OUTCOMES
from stream_nb.model.kernel.jit import entry, step
from stream_nb.model.rows import MISSING, Codes, Ints

Whole = int | np.int64  # Numba compiles a function again for each plain constant that it is given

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


class Report(NamedTuple):
    """What `walk` fills in."""

    placed: Ints  # each arrival's new slot, or END
    log: Ints  # `Changes`, a row each
    tally: Ints  # by outcome
    counts: Ints  # entries in the table, and rows in `log`


SIZE, LOGGED = range(2)


@entry
def walk(
    table: Entries, rules: Rules, arrivals: Arrivals, horizons: Ints, due: Ints, out: Report
) -> None:
    """Each row of `due` is an arrival, and the slot (or ~arrival) that falls due after it."""
    next_due = 0
    for at in range(len(out.placed) + 1):
        while next_due < len(due) and due[next_due, 0] < at:
            slot = due[next_due, 1] if due[next_due, 1] >= 0 else out.placed[~due[next_due, 1]]
            if slot != END and table.marks[slot] == WAITING:
                _fall_due(table, rules, slot, at - 1, out)
            next_due += 1
        if at == len(out.placed):
            break
        who, when, label = arrivals.ids[at], arrivals.times[at], arrivals.labels[at]
        scored = arrivals.rows[at] != MISSING
        if label != MISSING:
            mark = _take_label(table, rules, who, when, label, scored, horizons[at], at, out)
        elif scored:
            mark, label = _take_event(table, rules, who, when, horizons[at], out)
        else:
            mark = GONE
            _erase(table, who, at, out)
        if mark != GONE:
            slot = out.placed[at] = _add(table, who, arrivals.keys[at], when, mark, out)
            if mark == WAITING and label != MISSING and rules.default == MISSING:
                _finish(table, slot, label, at, out)


@step
def _fall_due(table: Entries, rules: Rules, slot: int, at: int, out: Report) -> None:
    label = _label_for(table, rules, table.ids[slot], table.times[slot])
    if label == MISSING:
        label = rules.default
        out.tally[EXPIRED if label == MISSING else DEFAULTED] += 1
    _finish(table, slot, label, at, out)


@step
def _take_event(
    table: Entries, rules: Rules, who: int, when: int, horizon: int, out: Report
) -> tuple[int, int]:
    """Return the mark of the event's entry, and its label if that came first."""
    if when <= horizon:  # its label may be forgotten, so a default could be wrong
        out.tally[TOO_OLD] += 1
        return GONE, MISSING
    slot = table.heads[who & (len(table.heads) - 1)] if rules.min_gap else END
    while slot != END and table.times[slot] > when - rules.min_gap:
        example = table.ids[slot] == who and WAITING <= table.marks[slot] <= DONE
        if example and table.times[slot] < when + rules.min_gap:
            out.tally[THINNED] += 1
            return GONE, MISSING
        slot = table.links[slot]
    label = _label_for(table, rules, who, when)
    out.tally[EARLY] += label != MISSING
    return WAITING, label


@step
def _take_label(
    table: Entries,
    rules: Rules,
    who: int,
    when: int,
    label: int,
    scored: bool,
    horizon: int,
    at: int,
    out: Report,
) -> int:
    """Return the mark of the label's entry. With a default, `_fall_due` applies it later."""
    previous, repeated = _previous_label(table, rules, who, when, label)
    outcome = LATE if when - rules.wait <= horizon else UNMATCHED
    slot = table.heads[who & (len(table.heads) - 1)]
    while slot != END and table.times[slot] >= when - rules.wait:
        example = table.ids[slot] == who and WAITING <= table.marks[slot] <= DONE
        if example and table.times[slot] <= when:
            if table.marks[slot] == DONE and outcome == UNMATCHED:
                outcome = REPEATED if rules.default == MISSING else LATE
            if rules.default == MISSING and table.times[slot] <= previous:
                break  # that label has dealt with the rest
            if table.marks[slot] == WAITING:
                outcome = MATCHED
                if rules.default != MISSING:
                    break
                _finish(table, slot, label, at, out)
        slot = table.links[slot]
    if scored and outcome != MATCHED:
        _log(np.int64(END), np.int64(GONE), label, at, out)
    else:
        out.tally[REPEATED if repeated and when > horizon else outcome] += 1
    return GONE if repeated or when <= horizon else LABEL + 2 * label


@step
def _previous_label(
    table: Entries, rules: Rules, who: int, when: int, label: int
) -> tuple[int, bool]:
    """The time of the id's last label up to `when`, and whether this very label is known."""
    previous = when - rules.wait - 1
    slot = table.heads[(who + 1) & (len(table.heads) - 1)]
    while slot != END and table.times[slot] >= previous:
        if table.ids[slot] == who and table.marks[slot] >= LABEL and table.times[slot] <= when:
            previous = table.times[slot]
            if previous == when and table.marks[slot] == LABEL + 2 * label:
                return previous, True
        slot = table.links[slot]
    return previous, False


@step
def _label_for(table: Entries, rules: Rules, who: int, when: int) -> int:
    """With a default the newest label wins. Without, the oldest does, as it would in order."""
    label = MISSING
    slot = table.heads[(who + 1) & (len(table.heads) - 1)]
    while slot != END and table.times[slot] >= when:
        mark = table.marks[slot]
        if table.ids[slot] == who and mark >= LABEL and table.times[slot] <= when + rules.wait:
            label = (mark - LABEL) // 2
            if rules.default != MISSING:
                break
        slot = table.links[slot]
    return label


@step
def _erase(table: Entries, who: int, at: int, out: Report) -> None:
    for bucket in range(2):
        slot = table.heads[(who + bucket) & (len(table.heads) - 1)]
        while slot != END:
            if table.ids[slot] == who and table.marks[slot] != GONE:
                first = slot - (table.marks[slot] == KEY)
                paired = first + 1 < out.counts[SIZE] and table.marks[first + 1] == KEY
                for erased in range(first, first + 1 + paired):
                    out.tally[ERASED] += table.marks[erased] == WAITING
                    _log(erased, np.int64(table.marks[erased]), np.int64(MISSING), at, out)
                    table.marks[erased] = GONE
            slot = table.links[slot]


@step
def _add(table: Entries, who: int, key: int, when: int, mark: int, out: Report) -> int:
    slot: int = out.counts[SIZE]
    end = slot + 1
    if key != who:
        slot += end % BLOCK == 0  # a pair stays in one block
        end = slot + 2
        table.ids[slot + 1], table.times[slot + 1], table.marks[slot + 1] = key, when, KEY
    table.ids[slot], table.times[slot], table.marks[slot] = who, when, mark
    link(table, slot, end, np.int64(FOREVER))
    out.counts[SIZE] = end
    return slot


@step
def _finish(table: Entries, slot: int, label: int, at: int, out: Report) -> None:
    _log(np.int64(slot), np.int64(WAITING), label, at, out)
    table.marks[slot] = DONE


@step
def _log(slot: Whole, mark: Whole, label: Whole, at: int, out: Report) -> None:
    row = out.counts[LOGGED]
    assert row < len(out.log)
    out.log[row, 0], out.log[row, 1], out.log[row, 2], out.log[row, 3] = at, slot, mark, label
    out.counts[LOGGED] += 1


@entry
def link(table: Entries, start: int, end: int, newest: Whole) -> Whole:
    """Put a run of slots into their chains, each before the others of its time.

    No linked entry is newer than `newest`, which spares a cache miss for each that comes in order.
    """
    for slot in range(start, end):
        if table.marks[slot] >= WAITING:
            bucket = (table.ids[slot] + (table.marks[slot] >= KEY)) & (len(table.heads) - 1)
            before, after = END, table.heads[bucket]
            newest = max(newest, table.times[slot])
            in_order = table.times[slot] == newest
            while not in_order and after != END and table.times[after] > table.times[slot]:
                before, after = after, table.links[after]
            table.links[slot] = after
            if before == END:
                table.heads[bucket] = slot
            else:
                table.links[before] = slot
    return newest


@entry
def reach(table: Entries, rules: Rules, arrivals: Arrivals, counts: Ints) -> None:
    """Count the entries that each arrival could settle at once, or erase."""
    for at in range(len(counts)):
        who, when, label = arrivals.ids[at], arrivals.times[at], arrivals.labels[at]
        if label != MISSING and rules.default == MISSING:
            previous = _previous_label(table, rules, who, when, label)[0]
            slot = table.heads[who & (len(table.heads) - 1)]
            while slot != END and table.times[slot] > previous:
                counts[at] += table.ids[slot] == who and table.marks[slot] == WAITING
                slot = table.links[slot]
        elif label == MISSING and arrivals.rows[at] == MISSING:
            for bucket in range(2):
                slot = table.heads[(who + bucket) & (len(table.heads) - 1)]
                while slot != END:
                    counts[at] += table.ids[slot] == who and table.marks[slot] != GONE
                    slot = table.links[slot]
