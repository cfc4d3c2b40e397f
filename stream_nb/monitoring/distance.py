"""How far one histogram is from another, or from any mix of several."""

import numpy as np

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Floats

BLOCK = 500  # events in one histogram; the last two are "recent"
_ROUNDS = 25


@compiled
def distance(reference: Floats, recent: Floats) -> tuple[float, bool]:
    """The Hellinger distance less what sampling alone would give, and whether it is past doubt.

    When nothing changed, its square is a scaled chi-squared statistic, which gives both.
    """
    m, n = reference.sum(), recent.sum()
    if min(m, n) < BLOCK / 2:
        return np.nan, False
    squared, used = 0.0, 0
    smooth = 0.25 / min(m, n)  # without it, chance zeros in rare bins would count double
    for b in range(len(recent)):
        p, q = reference[b] / m, recent[b] / n
        if p + q > 0:
            gap = np.sqrt(p + smooth) - np.sqrt(q + smooth)
            squared += gap * gap / 2
            used += 1
    unit = (1 / m + 1 / n) / 8
    excess = max(squared - unit * (used - 1), 0.0)
    return np.sqrt(excess), excess > unit * (20 + 6 * np.sqrt(2.0 * used))


@compiled
def distance_from_mix(parts: Floats, recent: Floats) -> float:
    """From the mix of `parts` that fits it best, found by expectation maximisation."""
    count, bins = parts.shape
    sizes, weights, mix = np.full(count, 1e-9), np.full(count, 1 / count), np.zeros(bins)
    for k in range(count):
        sizes[k] += parts[k].sum()
    for _ in range(_ROUNDS):
        mix[:] = 0
        for k in range(count):
            for b in range(bins):
                mix[b] += weights[k] / sizes[k] * parts[k, b]
        for k in range(count):
            gain = 0.0
            for b in range(bins):
                gain += recent[b] * parts[k, b] / (mix[b] + 1e-12)
            weights[k] *= (gain + 1e-9) / sizes[k]
        total = weights.sum()
        for k in range(count):
            weights[k] /= total
    spread = 0.0  # one over the mix's effective size
    for k in range(count):
        spread += weights[k] * weights[k] / sizes[k]
    for b in range(bins):
        mix[b] *= max(1 / spread, BLOCK)
    return distance(mix, recent)[0]
