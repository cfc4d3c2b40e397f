"""Finding pairs of features whose joint values explain the model's recent errors."""

import math

from stream_nb.columns.jit import entry
from stream_nb.model.kernel.reading import band_of
from stream_nb.model.kernel.state import BANDS, Array


@entry
def cut_bands(values: Array, ordered: Array, wanted: Array, edges: Array, bands: Array) -> None:
    """Cut each row of `values` into about `wanted` bands of equal size; BANDS is missing.

    `ordered` is `values` sorted. Where a row has few distinct values, each gets its own band.
    """
    for side in range(len(values)):
        column, present, distinct = ordered[side], 0, 1
        while present < len(column) and column[present] == column[present]:
            distinct += present > 0 and column[present] > column[present - 1]
            present += 1
        made = 0
        for i in range(1, present):
            due = distinct <= wanted[side] or i * wanted[side] >= (made + 1) * present
            if due and column[i] > column[i - 1] and made < BANDS - 1:
                edges[side, made] = column[i]
                made += 1
        for i in range(len(column)):
            x = values[side, i]
            bands[side, i] = band_of(edges[side], x) if x == x else BANDS


@entry
def rate_pairs(bands: Array, sides: Array, errors: Array, sums: Array, ratings: Array) -> None:
    """For each pair of `sides`, how far the errors in its cells are from cancelling out.

    The rating is a chi-squared statistic in standard deviations above what chance gives.
    """
    for c in range(len(sides)):
        a, b = bands[sides[c, 0]], bands[sides[c, 1]]
        excess, variance = 0.0, 1.0
        for k in range(len(errors)):
            for i in range(len(a)):
                cell, error = a[i] * (BANDS + 1) + b[i], errors[k, i]
                sums[cell, 0] += error
                sums[cell, 1] += error * error
            for cell in range(len(sums)):
                total, squares = sums[cell, 0], sums[cell, 1]
                if squares > 0:
                    share = 1 / (squares + 1)
                    excess += (total * total - squares) * share
                    variance += (squares * share) ** 2
                    sums[cell, 0] = sums[cell, 1] = 0.0
        ratings[c] = excess / math.sqrt((2 if len(errors) == 1 else 4) * variance)
