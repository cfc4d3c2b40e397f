"""Scores in, one prediction for each event out."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress, pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.events import EventId, Events
from stream_nb.columns.ids import hash_ids, hash_keys, held_out
from stream_nb.columns.rows import MISSING, Codes
from stream_nb.config import Config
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
    fields: Any = None
    holdout: bool = False


Encoder = Callable[[Iterable[Prediction]], list[bytes]]

_JSON = msgspec.json.Encoder()


def _as_json(predictions: Iterable[Prediction]) -> list[bytes]:
    return list(map(_JSON.encode, predictions))


class PredictionWriter:
    """Adds what the config asks for, and leaves out what is not to be published."""

    def __init__(self, config: Config, encoder: Encoder = _as_json) -> None:
        self._encoder = encoder
        self._include, self._copied = config.output.include, list(config.copied_fields)
        self._numeric = config.feature_schema.numeric
        self._holdout = config.labels.holdout if config.labels else 0
        self._hash = hash_ids if config.events.id else hash_keys
        since = config.output.since
        self._since = round(since.timestamp() * 1000) if since else NO_TIME

    def records(
        self, keys: Sequence[bytes | None], events: Events, scores: Scores
    ) -> tuple[Sequence[bytes | None], list[bytes]]:
        published = (events.times >= self._since) | (events.times == NO_TIME)
        if not published.any():
            return [], []
        extra: list[Iterable[Any]] = []
        if self._include or self._holdout:
            extra.append(self._fields(events) if self._include else repeat(None))
        if self._holdout:
            extra.append(held_out(self._hash(events.ids), self._holdout).tolist())
        values = encode(events, scores, *extra, encoder=self._encoder)
        if published.all():
            return keys, values
        return list(compress(keys, published)), list(compress(values, published))

    def _fields(self, events: Events) -> Iterable[Any]:
        """msgspec writes NaN, which is a missing number, as null."""
        names = tuple(dict.fromkeys(self._include))
        columns = [
            events.copied[:, self._copied.index(name)]
            if events.copied is not None and name in self._copied
            else events.examples.rows.numbers[:, self._numeric.index(name)]
            for name in names
        ]
        return map(_struct_of(names), *(column.tolist() for column in columns), strict=True)


def encode(
    events: Events, scores: Scores, *extra: Iterable[Any], encoder: Encoder = _as_json
) -> list[bytes]:
    """Columns are zipped by `map`, so that no Python code runs for each event.

    `extra` are those that follow the reasons.
    """
    times: list[Any] = events.times.tolist()
    if (events.times == NO_TIME).any():
        times = [None if time == NO_TIME else time for time in times]
    columns: list[Iterable[Any]] = [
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
    elif extra:
        columns += repeat(None), repeat(None)
    return encoder(map(Prediction, *columns, *extra, strict=False))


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
            found += map(struct, *scores.probabilities[start:end, :known].T.tolist(), strict=True)
    return found


@lru_cache(maxsize=4)
def _struct_of(keys: tuple[str, ...]) -> Any:
    names = {f"p{code}": name for code, name in enumerate(keys)}
    try:
        return msgspec.defstruct("Values", list(names), rename=names, gc=False)
    except ValueError:  # a struct's key cannot hold a quote, backslash or control character
        return lambda *values: dict(zip(keys, values, strict=True))


def _reasons(reasons: Reasons, known: Codes) -> list[list[Any]]:
    places = [
        list(map(NamedEvidence, _named(features, reasons.names), log_odds, strict=True))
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
