"""Streams with times, each of which changes once, and the alarms that stream-nb raises on them."""

from collections.abc import Callable, Iterable
from itertools import batched, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.rows import Floats
from stream_nb.config import Config
from stream_nb.config.loading import load_config
from stream_nb.demo.population import simulate
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.monitoring.monitor import Monitor

_DAY, _MONDAY = 86_400, 1_600_041_600
_A_DAY, _DAYS, _SLIDE_DAYS = 4_000, 52, 15
_LEARNING_DAYS, _PRICE_RISE_DAY = 14, 150

type _Mean = Callable[[Floats, Floats], Floats]  # of the days since the start, and since the change
MEANS: dict[str, _Mean] = {
    "steady, then +1": lambda day, since: 1.0 * (since > 0),
    "daily rhythm, then +1": lambda day, since: 1.5 * np.sin(2 * np.pi * day) + (since > 0),
    "weekly rhythm, then +1": lambda day, since: 2.0 * (day % 7 >= 5) + (since > 0),
    "slide up": lambda day, since: 3 * np.clip(since / _SLIDE_DAYS, 0, 1),
    "slide down": lambda day, since: -3 * np.clip(since / _SLIDE_DAYS, 0, 1),
    "growth, then reset": lambda day, since: 0.3 * day * (since <= 0),
}


class Watched(NamedTuple):
    """Places count scored events. The first feature is the one that changes."""

    values: dict[str, Floats]
    alarms: dict[str, list[int]]
    learned: int  # where the first two weeks end
    change: int


def one_feature(mean: _Mean, seed: int) -> Watched:
    random = np.random.default_rng(seed)
    days, changes = np.sort(random.uniform(0, _DAYS, _DAYS * _A_DAY)), random.uniform(35, 42)
    columns = random.normal(mean(days, days - changes)).tolist(), (_MONDAY + days * _DAY).tolist()
    events = (msgspec.json.encode({"x": x, "at": int(at)}) for x, at in zip(*columns, strict=True))
    settings = {"events": {"label": "y", "time": "at"}, "features": {"x": "numeric"}}
    return _watch(Config.model_validate(settings), events, "x", changes)


def activity_demo() -> Watched:
    config = load_config(Path(__file__).parents[2] / "config" / "churn.yaml")
    days = islice(simulate(_PRICE_RISE_DAY), _PRICE_RISE_DAY + 30)
    events = (value for day in days for value in day.records()[1])
    return _watch(config, events, "monthly_charge", _PRICE_RISE_DAY)


def _watch(config: Config, events: Iterable[bytes], changed: str, day: float) -> Watched:
    engine, monitor, reader = Engine(config), Monitor(config), JsonDeserializer(config.event_fields)
    names, numbers, times = list(config.feature_schema.numeric), [], []
    alarms: dict[str, list[int]] = {name: [] for name in (changed, *names)}
    scored = 0
    for values in batched(events, 100, strict=False):
        outcome = engine.process(reader.deserialize(Records(list(values), int)))
        monitor.record(outcome)
        numbers.append(outcome.scored.examples.rows.numbers.copy())
        times.append(outcome.scored.times.copy())
        scored += len(times[-1])
        for name, drift in zip(
            monitor.features.names, monitor.features.shift.drifts(), strict=True
        ):
            if name in alarms and drift.total > len(alarms[name]):
                alarms[name].append(scored)
    table, days = np.concatenate(numbers), np.concatenate(times) / 1_000 / _DAY
    places = np.searchsorted(days - np.floor(days[0]), [_LEARNING_DAYS, day]).tolist()
    return Watched({name: table[:, names.index(name)] for name in alarms}, alarms, *places)
