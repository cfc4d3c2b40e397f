"""Scores in, one JSON prediction for each event out."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns.batch import NO_TIME, EventId, Events
from stream_nb.columns.rows import MISSING, Codes
from stream_nb.model.scores import Reasons, Scores


class NamedEvidence(msgspec.Struct, omit_defaults=True, gc=False):
    feature: str
    log_odds: float
    words: list[str] | None = None


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: EventId
    status: str
    prediction: str | None
    probabilities: Any
    model_version: int
    time: int | None = None
    label: str | None = None
    reasons: Iterable[NamedEvidence] | None = None
    base_log_odds: float | None = None


_ENCODER = msgspec.json.Encoder()


def encode(events: Events, scores: Scores) -> list[bytes]:
    """Columns are zipped by `map`, so that no Python code runs for each event."""
    times: list[Any] = events.times.tolist()
    if (events.times == NO_TIME).any():
        times = [None if time == NO_TIME else time for time in times]
    columns = [
        events.ids,
        _named((scores.known > 1).astype(np.int32), ["warming_up", "ok"]),
        _named(scores.predicted, scores.classes),
        _probabilities(scores),
        scores.versions.tolist(),
        times,
        _named(events.examples.labels, events.examples.names),
    ]
    if scores.reasons:
        columns += _reasons(scores.reasons, scores.known)
    return list(map(_ENCODER.encode, map(Prediction, *columns)))


def _named(codes: Codes, names: list[str]) -> list[Any]:
    """MISSING gives None."""
    return np.array([*names, None], object).take(codes).tolist()  # type: ignore[no-any-return]


def _probabilities(scores: Scores) -> list[Any]:
    """Each row lists the classes that were known when it was scored."""
    found: list[Any] = []
    cuts = [0, *(np.flatnonzero(np.diff(scores.known)) + 1).tolist(), len(scores)]
    for start, end in pairwise(cuts if len(scores) else ()):
        known = int(scores.known[start])
        if known < 2:
            found += repeat({}, end - start)
        else:
            struct = _struct_of(tuple(scores.classes[:known]))
            found += map(struct, *scores.probabilities[start:end, :known].T.tolist())
    return found


@lru_cache(maxsize=4)
def _struct_of(classes: tuple[str, ...]) -> Any:
    names = {f"p{code}": name for code, name in enumerate(classes)}
    try:
        return msgspec.defstruct("Probabilities", list(names), rename=names, gc=False)
    except ValueError:  # a struct's key cannot hold a quote, backslash or control character
        return lambda *values: dict(zip(classes, values, strict=True))


def _reasons(reasons: Reasons, known: Codes) -> list[list[Any]]:
    places = [
        list(map(NamedEvidence, _named(features, reasons.names), log_odds))
        for features, log_odds in zip(reasons.features.T, reasons.log_odds.T.tolist(), strict=True)
    ]
    for (row, place), words in reasons.words.items():
        places[place][row].words = words
    rows: list[Any] = list(zip(*places, strict=True))
    for row in np.flatnonzero(reasons.features[:, -1] == MISSING).tolist():
        rows[row] = [reason for reason in rows[row] if reason.feature is not None]
    base: list[Any] = reasons.base.tolist()
    for row in np.flatnonzero(known < 2).tolist():
        rows[row] = base[row] = None
    return [rows, base]
