"""What one labelled row changes."""

import math

import numpy as np

from stream_nb.model.kernel.counts import add, insert, is_crowded
from stream_nb.model.kernel.jit import step
from stream_nb.model.kernel.reading import ENTRY, FIRST, KEY, LAST
from stream_nb.model.kernel.state import LONG, Batch, Moments, Plan, Row, Tables, Tally, Weights

BURST = 14.0  # a run of one class less likely than e^-14 says more about order than the world
BIAS_RATE = 0.05
ENERGY_DECAY = 0.9999


@step
def in_burst(tally: Tally, label: int) -> bool:
    now = tally.scalars[0]
    if label != now["run_class"]:
        total = 0.5 * now["known"] * tally.unit[LONG]
        for k in range(now["known"]):
            total += tally.mass[k, LONG]
        now["run_class"] = label
        now["run_step"] = math.log(total / (tally.mass[label, LONG] + 0.5 * tally.unit[LONG]))
        now["run_surprise"] = 0.0
    burst: bool = now["run_surprise"] > BURST
    now["run_surprise"] += now["run_step"]
    return burst


@step
def step_weights(weights: Weights, row: Row, label: int, known: int) -> None:
    """One AdaGrad step down the log loss of the scores in `row`."""
    gradient = row.lanes
    for j in range(len(gradient)):
        gradient[j] = 0
    for k in range(known):
        error = np.float32(row.probabilities[k] - (k == label))
        if abs(error) > 1e-7:  # less would only make slow, denormal numbers
            for j in range(len(gradient)):
                gradient[j] += error * row.evidence[k, j]
            weights.bias_energy[k] = 1 + (weights.bias_energy[k] - 1) * ENERGY_DECAY + error * error
            weights.bias[k] -= BIAS_RATE * error / math.sqrt(weights.bias_energy[k])
    for j in range(len(gradient)):
        g = gradient[j]
        energy = weights.energy[j] * np.float32(ENERGY_DECAY) + np.float32(1 - ENERGY_DECAY) + g * g
        weights.energy[j] = energy
        weights.value[j] -= weights.rate[j] * g / np.sqrt(energy)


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
    plan: Plan, tables: Tables, batch: Batch, i: int, row: Row, long: float, short: float
) -> bool:
    """Count the row's categories and bins. Returns whether a table has become crowded."""
    crowded = False
    for table in range(len(row.keys)):
        found = row.entries[table]
        if found < 0 and row.keys[table]:
            first = last = 0
            if table < len(plan.binary):
                code = batch.codes[i, plan.columns[batch.numbers.shape[1] + table]]
                string = len(batch.ends) - 1 - len(batch.keys) + code
                first, last = batch.ends[string], batch.ends[string + 1]
            found = insert(tables, table, row.keys[table], batch.utf8[first:last])
            crowded |= is_crowded(tables, table)
        if found >= 0:
            add(tables, table, found, batch.labels[i], long, short)
    return crowded


@step
def add_words(
    plan: Plan, tables: Tables, batch: Batch, i: int, row: Row, long: float, short: float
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
                if plan.adaptive and held == tables.held[table]:
                    continue
            if found >= 0:
                add(tables, table, found, batch.labels[i], long, short)
        crowded |= is_crowded(tables, table)
    return crowded
