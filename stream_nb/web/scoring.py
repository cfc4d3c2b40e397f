"""`POST /score`: events in, predictions out, by the same steps as on Kafka but with no learning."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import MISSING, Examples
from stream_nb.config import Config
from stream_nb.formats.decoded import Fault
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.model.model import Model
from stream_nb.web.replies import Refusal

MAX_BODY_BYTES = 1 << 20
MAX_EVENTS = 1_000  # in one request

_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_FIRST_COPY_SECONDS = 3.0
_NO_FEATURES = Fault("no_features", "the event has none of the configured features")

_Result = bytes | Fault  # for one event


class Scorer:
    """Requests that arrive together are scored as one batch, which costs little more than one."""

    def __init__(self, config: Config, model: Callable[[], Model | None]) -> None:
        events, self._config, self._model = config.events, config, model
        fields = Fields(config.feature_schema.kinds, events.label, events.id, events.time)
        fields = fields._replace(
            copied=tuple(config.copied_fields),
            time_format=events.time_format,
            classes=tuple(config.model.classes),
            may_be_anonymous=True,
        )
        self._deserializer, self._writer = JsonDeserializer(fields), PredictionWriter(config)
        self._waiting: list[tuple[list[bytes], asyncio.Future[list[_Result]]]] = []
        self.answers = Counter[int]()  # by status

    async def score(self, body: bytes) -> bytes:
        """If one event is at fault, none is answered."""
        is_list = body.lstrip().startswith(b"[")
        values, loop = _items(body) if is_list else [body], asyncio.get_running_loop()
        model = self._model() or await self._first_copy()
        if not self._waiting:
            loop.call_soon(self._score_waiting, model)
        self._waiting.append((values, answer := loop.create_future()))
        results: list[Any] = await answer
        if Fault in map(type, results):
            raise _refusal(results, is_list)
        return b"[%b]" % b",".join(results) if is_list else results[0]

    async def _first_copy(self) -> Model:
        for _ in range(int(_FIRST_COPY_SECONDS / 0.005)):
            await asyncio.sleep(0.005)
            if model := self._model():
                return model
        raise Refusal(
            HTTPStatus.SERVICE_UNAVAILABLE, "the model is loading", (b"retry-after", b"1")
        )

    def _score_waiting(self, model: Model) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            results, start = self._results(model, [v for values, _ in waiting for v in values]), 0
            for values, answer in waiting:
                answer.set_result(results[start : (start := start + len(values))])
        except Exception as error:  # each request then fails, where it would have hung
            for _, answer in waiting:
                if not answer.done():
                    answer.set_exception(error)

    def _results(self, model: Model, values: list[bytes]) -> list[_Result]:
        batch = self._deserializer.deserialize(Records(values, _no_id))
        events = batch.events.where(batch.events.has_features)
        unlabelled = Examples(events.examples.rows, np.full(len(events), MISSING, np.int32), [])
        config = self._config
        scores = model.run(unlabelled, None, config.output.reasons, config.explained_class)
        if names := events.examples.names:
            events.examples = replace(events.examples, names=list(map(model.spelled, names)))
        predictions: list[Any] = list(self._writer.values(events, scores))
        if len(predictions) == len(values):
            return predictions
        results: list[_Result] = [_NO_FEATURES] * len(values)
        for at, prediction in zip(events.positions.tolist(), predictions, strict=True):
            results[at] = prediction
        for at, reason, detail in batch.rejections:
            results[at] = _NO_FEATURES if reason == "no_features" else Fault(reason, detail)
        return results


def _items(body: bytes) -> list[bytes]:
    try:
        items = _ITEMS.decode(body)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"the body is not JSON: {error}") from None
    if len(items) > MAX_EVENTS:
        raise Refusal(HTTPStatus.CONTENT_TOO_LARGE, f"the list has over {MAX_EVENTS:,} events")
    return list(map(bytes, items))


def _refusal(results: list[_Result], is_list: bool) -> Refusal:
    faults = [(at, each) for at, each in enumerate(results) if isinstance(each, Fault)]
    at, (reason, detail) = faults[0]
    statuses = {"invalid_json": HTTPStatus.BAD_REQUEST, "too_large": HTTPStatus.CONTENT_TOO_LARGE}
    return Refusal(
        statuses.get(reason, HTTPStatus.UNPROCESSABLE_CONTENT),
        f"event {at}: {detail}" if is_list else detail,
        rejections=[{"index": at, **fault._asdict()} for at, fault in faults],
    )


def _no_id(_: int) -> Any:
    return None
