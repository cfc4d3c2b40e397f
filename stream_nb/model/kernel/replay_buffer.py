"""Experience replay: training on recent examples, each scored as if it had not been learned."""

from stream_nb.columns.jit import entry, step
from stream_nb.model.kernel import adaptive, evidence, items, predicting, reading, training
from stream_nb.model.kernel.counts import find
from stream_nb.model.kernel.state import LONG, SHORT, Array, Moments, Row, State, Tables


@step
def _take_out(moments: Moments, row: Row, own: int, units: Array) -> None:
    """Undo Welford's update for the row's numbers, keeping the moments in `row.saved`."""
    count, mean, squares = moments.count[own], moments.mean[own], moments.squares[own]
    for j in range(len(row.numbers)):
        row.saved[0, j], row.saved[1, j], row.saved[2, j] = count[j], mean[j], squares[j]
        gap, weight = row.numbers[j] - mean[j], units[j & 1]
        left = count[j] - weight
        if gap == gap and left > 1e-6 * count[j]:
            squares[j] = max(squares[j] - weight * gap * gap * (count[j] / left), 0.0)
            mean[j] -= gap * (weight / left)
            count[j] = left
        elif gap == gap:
            count[j] = squares[j] = 0.0


@step
def _put_back(moments: Moments, row: Row, own: int) -> None:
    for j in range(len(row.numbers)):
        moments.count[own, j] = row.saved[0, j]
        moments.mean[own, j] = row.saved[1, j]
        moments.squares[own, j] = row.saved[2, j]


@step
def _recall_words(tables: Tables, row: Row, keys: Array) -> None:
    n = 0
    for t in range(len(keys)):
        for key in keys[t]:
            if key:
                row.words[n, reading.ENTRY] = find(tables, len(row.keys) + t, key)
                n += 1
        row.word_ends[t + 1] = n


@entry
def replay(state: State, places: Array) -> None:
    spec, tally, moments, tables, weights, buffer, pairs, _, row = state
    known = tally.scalars[0]["known"]
    for place in places:
        label, units = buffer.labels[place], buffer.units[place]
        for f in range(len(row.values)):
            row.values[f] = buffer.values[place, f]
        reading.look_up(spec, tables, pairs, row)
        _recall_words(tables, row, buffer.words[place])
        items.recall(buffer.items, place, tables, row)
        tally.scalars[0]["stamp"] += 1
        evidence.drop_repeats(tally, tables, row)
        _take_out(moments, row, label + 1, units)
        without = (label, units[LONG], units[SHORT])
        adaptive.score(tally, moments, tables, weights, row, len(pairs.born), without)
        _put_back(moments, row, label + 1)
        predicting.set_probabilities(row, known)
        for k in range(known):
            buffer.probabilities[place, k] = row.probabilities[k]
        if tally.examples[label] > 1:
            training.step_weights(tally, weights, row, label, buffer.weights[place])
