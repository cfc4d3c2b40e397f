"""Scores in, one prediction for each event out. An outcome is a prediction with its label."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, compress, pairwise, repeat
from operator import and_, is_not_none
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.events import EventId, Events
from stream_nb.columns.ids import hash_ids, hash_keys, held_out, id_key
from stream_nb.columns.lines import Lines
from stream_nb.columns.rows import Codes, Floats, Ints, Mask
from stream_nb.config import Config
from stream_nb.formats.reasons import NamedEvidence, reason_columns
from stream_nb.formats.reported_fields import ReportedFields
from stream_nb.model.scores import FIELDS, ID, TIME, VERSION, Evaluations, Scores


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: EventId | None
    status: str
    prediction: str | None
    probabilities: Any
    model: str
    model_version: int
    time: int | None = None
    label: str | None = None
    reasons: Sequence[NamedEvidence] | None = None
    base_log_odds: float | None = None
    fields: Any = None
    holdout: bool = False


Encoder = Callable[[Iterable[Prediction]], Sequence[bytes]]

_JSON = msgspec.json.Encoder()


def _as_json(predictions: Iterable[Prediction]) -> Sequence[bytes]:
    return Lines(_JSON.encode_lines(predictions))


class PredictionWriter:
    """Columns are zipped by `map`, so that no Python code runs for each event."""

    def __init__(self, config: Config, encoder: Encoder = _as_json) -> None:
        self._encoder, self._name, self._schema = encoder, config.name, config.feature_schema
        self._include = tuple(dict.fromkeys(config.output.include))
        self._reported = ReportedFields(config)
        self._holdout = config.labels.holdout if config.labels else 0
        self._hash = hash_ids if config.events.id else hash_keys
        since = config.output.since
        self._since = round(since.timestamp() * 1000) if since else NO_TIME

    def published(self, times: Ints) -> Mask:
        mask: Mask = (times >= self._since) | (times == NO_TIME)
        return mask

    def records(
        self, keys: Sequence[bytes | None], events: Events, scores: Scores
    ) -> tuple[Sequence[bytes | None], Sequence[bytes]]:
        """Those that are to be published."""
        published = self.published(events.times)
        if not published.any():
            return [], []
        values = self.values(events, scores)
        if published.all():
            return keys, values
        return list(compress(keys, published)), list(compress(values, published))

    def values(self, events: Events, scores: Scores) -> Sequence[bytes]:
        columns: list[Iterable[Any]] = [
            events.ids,
            _named((scores.known > 1).astype(np.int32), ["warming_up", "ok"]),
            _named(scores.predicted, scores.classes),
            _probabilities(scores.probabilities, scores.known, scores.classes),
            repeat(self._name),
            scores.versions.tolist(),
            _times(events.times),
            _named(events.examples.labels, events.examples.names),
        ]
        if scores.reasons:
            columns += reason_columns(
                scores.reasons, scores.known, events.examples.rows, self._schema
            )
        if self._include or self._holdout:
            columns += () if scores.reasons else (repeat(None), repeat(None))
            columns += self._extras(events.ids, self._reported.of(events))
        return self._encoder(map(Prediction, *columns, strict=False))

    def outcomes(self, met: Evaluations) -> tuple[Sequence[bytes], Sequence[bytes]]:
        """Keys and values. One that was waiting before its details were kept has none."""
        assert met.details is not None
        times = met.details[:, TIME].astype(np.int64)
        has_id = np.array([id is not None for id in met.details[:, ID].tolist()])
        index = np.flatnonzero(self.published(times) & has_id)
        details, met = met.details.take(index, 0), met.take(index)
        ids, known = details[:, ID].tolist(), np.full(len(met), len(met.classes), np.int32)
        columns: list[Iterable[Any]] = [
            ids,
            repeat("ok"),
            _named(met.predicted, met.classes),
            _probabilities(met.probabilities, known, met.classes),
            repeat(self._name),
            details[:, VERSION].tolist(),
            _times(times[index]),
            _named(met.actual, met.classes),
            repeat(None),
            repeat(None),
            *self._extras(ids, details[:, FIELDS:]),
        ]
        return list(map(id_key, ids)), self._encoder(map(Prediction, *columns, strict=False))

    def _extras(self, ids: list[EventId], reported: NDArray[np.object_]) -> list[Iterable[Any]]:
        """`fields` and `holdout`. msgspec writes NaN, which is a missing number, as null."""
        extras: list[Iterable[Any]] = [repeat(None)]
        if self._include:
            columns = reported[:, : len(self._include)].T.tolist()
            extras = [map(_struct_of(self._include), *columns, strict=True)]
        if self._holdout:
            held = held_out(self._hash(ids), self._holdout).tolist()
            extras.append(map(and_, held, map(is_not_none, ids), strict=True))
        return extras


def _times(times: Ints) -> list[Any]:
    found: list[Any] = times.tolist()
    return [None if time == NO_TIME else time for time in found] if NO_TIME in times else found


def _named(codes: Codes, names: list[str]) -> list[Any]:
    """MISSING gives None."""
    return np.array([*names, None], object).take(codes).tolist()  # type: ignore[no-any-return]


def _probabilities(probabilities: Floats, known: Codes, classes: list[str]) -> Iterable[Any]:
    """Each row lists the classes that were known when it was scored."""
    runs: list[Iterable[Any]] = []
    cuts = [0, *((known[1:] != known[:-1]).nonzero()[0] + 1).tolist(), len(known)]
    for start, end in pairwise(cuts if len(known) else ()):
        count = int(known[start])
        if count < 2:
            runs.append(repeat({}, end - start))
        else:
            struct = _struct_of(tuple(classes[:count]))
            runs.append(map(struct, *probabilities[start:end, :count].T.tolist(), strict=True))
    return chain.from_iterable(runs)


@lru_cache(maxsize=8)
def _struct_of(keys: tuple[str, ...]) -> Any:
    names = {f"p{code}": name for code, name in enumerate(keys)}
    try:
        return msgspec.defstruct("Values", list(names), rename=names, gc=False)
    except ValueError:  # a struct's key cannot hold a quote, backslash or control character
        return lambda *values: dict(zip(keys, values, strict=True))
