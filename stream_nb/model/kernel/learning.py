"""Adding a labelled row to the statistics."""

import math

from stream_nb.columns.jit import step
from stream_nb.model.kernel import state
from stream_nb.model.kernel.counts import add, insert, is_crowded
from stream_nb.model.kernel.reading import ENTRY, FIRST, KEY, LAST
from stream_nb.model.kernel.state import LONG, SHORT, Inputs, Moments, Row, Spec, Tables, Tally

LONG_MEMORY = 100_000  # examples, at the full rate
SHORT_MEMORY = 500
GAP = 8_192  # examples between periodic refits


@step
def forget_if_loss_jumps(tally: Tally, probability: float) -> None:
    """Fade both memories fast while the loss is far above its usual level."""
    now, loss = tally.scalars[0], min(-math.log(probability), 3.0)
    now["loss_now"] += (loss - now["loss_now"]) / min(now["version"], 25)
    now["loss_lately"] += (loss - now["loss_lately"]) / min(now["version"], 1_000)
    if now["loss_now"] > 1.5 * now["loss_lately"] + 0.4:
        tally.unit[LONG] *= 1.02
        tally.unit[SHORT] *= 1.05
        now["review_at"] = min(now["review_at"], now["version"] + GAP)


@step
def clip_outliers(tally: Tally, moments: Moments, row: Row, burst: bool) -> None:
    """Pull each number to within some standard deviations, lest one wild value swamp them."""
    # A burst stops the short memory, and may bring a class unlike all those before it.
    memory, reach = (LONG, 100.0) if burst else (SHORT, 8.0)
    for f in range(len(row.numbers) // 2):
        j = 2 * f + memory
        count, squares = moments.count[0, j], moments.squares[0, j]
        gap = row.values[f] - moments.mean[0, j]
        if gap * gap * count > reach * reach * squares > 0 and count > 10 * tally.unit[memory]:
            x = moments.mean[0, j] + math.copysign(reach * math.sqrt(squares / count), gap)
            row.values[f] = row.numbers[2 * f] = row.numbers[2 * f + 1] = x


@step
def add_numbers(moments: Moments, row: Row, own: int, long: float, short: float) -> None:
    count, mean, squares = moments.count[own], moments.mean[own], moments.squares[own]
    for j in range(len(row.numbers)):
        x = row.numbers[j]
        weight = (short if j & 1 else long) if x == x else 0.0
        gap = x - mean[j] if weight > 0 else 0.0
        n = count[j] + weight
        move = gap * (weight / n) if weight > 0 else 0.0
        squares[j] += count[j] * gap * move
        mean[j] += move
        count[j] = n


@step
def add_keys(
    spec: Spec, tables: Tables, batch: Inputs, i: int, row: Row, long: float, short: float
) -> bool:
    """Count the row's categories and bins. Returns whether a table has become crowded."""
    crowded = False
    for table in range(len(row.keys)):
        found = row.entries[table]
        if found < 0 and row.keys[table]:
            first = last = 0
            if table < len(spec.binary):
                code = batch.codes[i, spec.columns[batch.numbers.shape[1] + table]]
                string = len(batch.ends) - 1 - len(batch.keys) + code
                first, last = batch.ends[string], batch.ends[string + 1]
            found = insert(tables, table, row.keys[table], batch.utf8[first:last])
            crowded |= is_crowded(tables, table)
        if found >= 0:
            add(tables, table, found, batch.labels[i], long, short)
    return crowded


@step
def add_words(
    spec: Spec, tables: Tables, batch: Inputs, i: int, row: Row, long: float, short: float
) -> bool:
    """Count the row's words: every use in textbook mode, else once each."""
    crowded = False
    for f in range(len(row.word_ends) - 1):
        table = len(row.keys) + f
        for w in range(row.word_ends[f], row.word_ends[f + 1]):
            found = row.words[w, ENTRY]
            if found == -1:
                held = tables.held[table]
                name = batch.utf8[row.words[w, FIRST] : row.words[w, LAST]]
                found = insert(tables, table, row.words[w, KEY], name)
                if spec.adaptive and held == tables.held[table]:
                    continue
            if found >= 0:
                add(tables, table, found, batch.labels[i], long, short)
        crowded |= is_crowded(tables, table)
    return crowded


@step
def keep(
    tally: Tally,
    buffer: state.ReplayBuffer,
    row: Row,
    label: int,
    weight: float,
    long: float,
    short: float,
) -> None:
    """Put the row in the replay buffer, over the oldest of a class that has many places."""
    now = tally.scalars[0]
    place = now["filled"]
    if place < len(buffer.labels):
        now["filled"] += 1
    else:
        most = 0
        for k in range(len(buffer.held)):
            most = max(most, buffer.held[k])
        place = now["cursor"]
        while True:
            place = place + 1 if place + 1 < len(buffer.labels) else 0
            if 8 * buffer.held[buffer.labels[place]] >= 7 * most:
                break
        buffer.held[buffer.labels[place]] -= 1
    now["cursor"] = place
    buffer.held[label] += 1
    buffer.labels[place] = label
    buffer.weights[place], buffer.versions[place] = weight, now["version"]
    buffer.units[place, LONG], buffer.units[place, SHORT] = long, short
    for f in range(len(row.values)):
        buffer.values[place, f] = row.values[f]
    for t in range(len(row.word_ends) - 1):
        first, end = row.word_ends[t], row.word_ends[t + 1]
        for w in range(buffer.words.shape[2]):
            buffer.words[place, t, w] = row.words[first + w, KEY] if first + w < end else 0
    scored = now["known"] > max(label, 1)
    for k in range(len(buffer.held)):
        buffer.probabilities[place, k] = row.probabilities[k] if scored else 1.0 * (k == label)


@step
def advance(spec: Spec, tally: Tally, label: int, weight: float, burst: bool) -> None:
    """Count the example, and make the next one count for a little more."""
    now = tally.scalars[0]
    long, short = tally.unit[LONG], 0.0 if burst else tally.unit[SHORT]
    now["version"] += 1
    now["known"] = max(now["known"], label + 1)
    tally.examples[label] += 1
    tally.mass[label, LONG] += weight * long
    tally.mass[label, SHORT] += weight * short
    tally.unweighted_mass[label, LONG] += long
    tally.unweighted_mass[label, SHORT] += short
    if spec.adaptive:
        tally.unit[LONG] += long * now["rate_scale"] * now["novelty"] / LONG_MEMORY
    tally.unit[SHORT] += short * now["rate_scale"] * now["novelty"] / SHORT_MEMORY
