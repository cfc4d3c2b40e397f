"""Generated JSON events that go through the engine and the monitor, as in `replay`."""

import time
from collections.abc import Iterator

import msgspec
import numpy as np

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.monitoring.monitor import Monitor

BATCH = 4_000
CATEGORIES = (2, 3, 4, 5, 8, 12, 50, 1_000)
NUMERIC = ("normal", "offset", "uniform", "skewed", "heavy", "count", "zeros", "constant")
FEATURES = dict.fromkeys(NUMERIC, "numeric") | {f"of_{n}": "categorical" for n in CATEGORIES}
# The features that are shifted in turn, with their standard deviations.
SIGMAS = {"normal": 1.0, "offset": 0.1, "uniform": 12**-0.5, "skewed": 2.16, "count": 3**0.5}


class Stream:
    """Labels follow a logistic model of five features. `intercept` sets how rare `yes` is."""

    def __init__(self, seed: int, intercept: float = -1.0) -> None:
        self.random, self.intercept = np.random.default_rng(seed), intercept
        config = Config.model_validate({"events": {"label": "y"}, "features": FEATURES})
        self.engine, self.deserializer = Engine(config), JsonDeserializer(config.event_fields)
        self.monitor = Monitor(config)
        self.monitor_seconds = 0.0

    def feed(self, events: int, shifted: str | None = None, swapped: bool = False) -> None:
        for start in range(0, events, BATCH):
            columns = self._columns(min(BATCH, events - start), swapped)
            if shifted:
                columns[shifted] += SIGMAS[shifted]
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            values = [msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows]
            outcome = self.engine.process(self.deserializer.deserialize(Records(values, int)))
            began = time.process_time()
            self.monitor.record(outcome)
            self.monitor_seconds += time.process_time() - began

    def alarms(self) -> Iterator[tuple[str, int]]:
        now = self.monitor.measurements()
        drifts = now.feature_drift | {
            "concept": now.concept_drift,
            "labels": now.label_drift,
            "predictions": now.prediction_drift,
        }
        return ((name, alarm.event) for name, drift in drifts.items() for alarm in drift.alarms)

    def _columns(self, n: int, swapped: bool) -> dict[str, np.ndarray]:
        random = self.random
        columns = {
            "normal": random.normal(size=n),
            "offset": random.normal(1_000, 0.1, n),
            "uniform": random.random(n),
            "skewed": random.lognormal(size=n),
            "heavy": random.standard_cauchy(n),
            "count": random.poisson(3, n).astype(float),
            "zeros": random.exponential(50, n) * (random.random(n) < 0.03),
            "constant": np.full(n, 7.0),
        }
        codes = {size: (random.random(n) ** 2 * size).astype(int) for size in CATEGORIES}
        columns |= {f"of_{size}": np.char.add("v", codes[size].astype(str)) for size in codes}
        log_odds = (
            self.intercept
            + 1.2 * columns["normal"]
            + 8 * (columns["offset"] - 1_000)
            + 0.3 * (columns["count"] - 3)
            + (codes[3] == 1)
            - (codes[5] == 0)
        )
        positive = log_odds > random.logistic(size=n)
        return columns | {"y": np.where(positive != swapped, "yes", "no")}
