"""The reasons of a prediction, each with the value that it speaks of."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.lists import EMPTY, START, items_of
from stream_nb.columns.rows import MISSING, Codes, Ints, Rows, Schema, compact
from stream_nb.columns.values import TRUE
from stream_nb.model.scores import Reasons

MAX_TEXT = 200  # characters


class NamedEvidence(msgspec.Struct, omit_defaults=True, gc=False):
    feature: str
    value: Any  # of a pair, a list of both
    log_odds: float
    rule: str | None = None
    words: list[str] | None = None


def reason_columns(reasons: Reasons, known: Codes, rows: Rows, schema: Schema) -> list[list[Any]]:
    """Each row's reasons, and its base. Both are None while warming up."""
    names = np.array([*reasons.names, None], object).take(reasons.features.T).tolist()
    others = _values(reasons, rows, schema), reasons.log_odds, reasons.rules
    columns = names, *(each.T.tolist() for each in others)
    places = [list(map(NamedEvidence, *each, strict=True)) for each in zip(*columns, strict=True)]
    for (row, place), words in reasons.words.items():
        places[place][row].words = words
    found: list[Any] = list(zip(*places, strict=True))
    for row in np.flatnonzero(reasons.features[:, -1] == MISSING).tolist():
        found[row] = [reason for reason in found[row] if reason.feature is not None]
    base: list[Any] = reasons.base.tolist()
    for row in np.flatnonzero(known < 2).tolist():
        found[row] = base[row] = None
    return [found, base]


def _values(reasons: Reasons, rows: Rows, schema: Schema) -> NDArray[np.object_]:
    sources = reasons.features.ravel()
    values, order = np.full(len(sources), None, object), sources.argsort()
    used, starts = np.unique(sources[order], return_index=True)
    for source, cells in zip(used.tolist(), np.split(order, starts[1:]), strict=False):
        if source != MISSING:
            index = cells // reasons.features.shape[1]
            own = [_column(name, index, rows, schema) for name in reasons.sources[source]]
            values[cells] = np.fromiter(zip(*own, strict=True) if own[1:] else own[0], object)
    return values.reshape(reasons.features.shape)


def _column(name: str, index: Ints, rows: Rows, schema: Schema) -> list[Any]:
    """As the model read them. A missing number is NaN, which is written as null."""
    kind = schema.kinds[name]
    if kind == "numeric":
        return rows.numbers[index, schema.numeric.index(name)].tolist()  # type: ignore[no-any-return]
    if kind == "text":
        texts = rows.texts[index, schema.text.index(name)].tolist()
        return [" ".join(items_of(text))[:MAX_TEXT] for text in texts]
    codes, names = compact(rows.codes[index, schema.discrete.index(name)], rows.values)
    shown = [name == TRUE if kind == "binary" else _category(name) for name in names]
    return list(map([*shown, None].__getitem__, codes.tolist()))


def _category(name: str) -> str | list[str]:
    if name == EMPTY or name.startswith(START):
        return [] if name == EMPTY else items_of(name)
    return name[:MAX_TEXT]
