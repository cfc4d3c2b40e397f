"""A config for raw activity, events for it, and its features as plain pandas calculates them."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.predictions import PredictionWriter
from tests.support.cluster import merged
from tests.support.events import deserialize

HOUR, DAY = 3_600_000, 86_400_000
START = 1_600_000_000_000 // DAY * DAY
FEATURES = {
    "plan": "categorical",
    "note": {"aggregate": "last", "field": "note", "kind": "text", "where": {"type": "ticket"}},
    "price": {"aggregate": "last", "field": "amount", "kind": "numeric"},
    "events": {"aggregate": "count"},
    "logins": {"aggregate": "count", "where": {"type": "login"}, "half_life": "2d"},
    "spend": {"aggregate": "sum", "field": "amount", "where": {"type": "pay"}, "half_life": "5d"},
    "basket": {"aggregate": "mean", "field": "amount"},
    "recent": {"aggregate": "mean", "field": "amount", "half_life": "3d"},
    "spread": {"aggregate": "std", "field": "amount", "half_life": "3d"},
    "silent": {"aggregate": "since_last", "where": {"type": ["login", "pay"]}},
    "tenure": {"aggregate": "since_first"},
}
ACTIVITY = {
    "events": {"id": "id", "time": "at", "label": None},
    "features": FEATURES | dict.fromkeys(["x", "app"]),  # None drops those of `SETTINGS`
    "score": {
        "every": "1d",
        "when": {"type": "ticket"},
        "stop": {"type": "cancel"},
        "resume": {"type": "rejoin"},
    },
    "labels": {"wait": "5d", "when": {"yes": {"type": "cancel"}}, "default": "no"},
    "output": {"include": list(FEATURES)},
}
TYPES = ["login"] * 12 + ["pay"] * 5 + ["ticket"] * 2 + ["profile", "cancel", "rejoin", "rejoin"]


def activity_config(**changes):
    empty = {section: {} for section in ACTIVITY}
    return Config.model_validate(merged(merged(empty, ACTIVITY), changes))


def act(who, day, kind="login", **fields):
    return {"id": who, "at": START + round(day * DAY), "type": kind, **fields}


def nth_event(number, customers=30, per_day=40):
    chance = random.Random(number)
    kind = chance.choice(TYPES)
    fields = {
        "pay": {"amount": round(chance.uniform(1, 99), 2)},
        "ticket": {"note": chance.choice(["too slow", "refund please", "thanks"])},
        "profile": {"plan": chance.choice(["Basic", "Plus"])},
    }
    return act(f"c{chance.randrange(customers)}", number / per_day, kind, **fields.get(kind, {}))


def history(days, customers=30, per_day=40):
    return [nth_event(number, customers, per_day) for number in range(days * per_day)]


def as_records(events, partitions=None):
    """An id alone is a tombstone. An event's `topic` is an index."""
    keys = [str(e if isinstance(e, str) else e.get("id", "")).encode() for e in events]
    values = [None if isinstance(e, str) else json.dumps(e).encode() for e in events]
    topics = [0 if isinstance(e, str) else e.get("topic", 0) for e in events]
    numbers = partitions and [sum(key) % partitions for key in keys]
    return Records(values, int, keys, None, numbers, topics)


def outcomes(config, events, size=4_000, partitions=None, engine=None):
    """Each with the number of records before it."""
    engine, done = engine or Engine(config), 0
    for start in range(0, len(events), size):
        batch = deserialize(config, as_records(events[start : start + size], partitions))
        while batch:
            outcome = engine.process(batch)
            yield done, outcome
            batch, done = batch.after(len(outcome.batch)), done + len(outcome.batch)
    yield from ((done, outcome) for outcome in engine.finish())


def scores(config, events, **options):
    """The predictions. `seen` is how many records had been applied by then."""
    writer, found = PredictionWriter(config), []
    for done, outcome in outcomes(config, events, **options):
        _, values = writer.records((), outcome.scored, outcome.scores)
        seen = done + np.minimum(outcome.scored.positions + 1, len(outcome.batch))
        found += [json.loads(v) | {"seen": n} for v, n in zip(values, seen.tolist(), strict=False)]
    return found


def frame(events):
    return pd.DataFrame(events).reindex(columns=["id", "at", "type", "amount", "plan", "note"])


def expected_features(own, time):
    """`own` is a frame of one customer's events, in order of arrival."""
    own = own[own["at"] <= time].sort_values("at", kind="stable")
    age = (time - own["at"]) / DAY
    paid = own.amount.dropna().astype(float)
    weights = 0.5 ** (age[paid.index] / 3)
    recent = np.average(paid, weights=weights) if len(paid) else None

    def last(values):
        return values.dropna().iloc[-1] if values.notna().any() else None

    active = age[own.type.isin(["login", "pay"])]
    return {
        "plan": last(own.plan),
        "note": last(own.note[own.type == "ticket"]),
        "price": last(own.amount),
        "events": len(own),
        "logins": (0.5 ** (age[own.type == "login"] / 2)).sum(),
        "spend": (paid * 0.5 ** (age[paid.index] / 5))[own.type[paid.index] == "pay"].sum(),
        "basket": paid.mean() if len(paid) else None,
        "recent": recent,
        "spread": np.average((paid - recent) ** 2, weights=weights) ** 0.5 if len(paid) else None,
        "silent": active.min() if len(active) else None,
        "tenure": age.max(),
    }


def assert_features(predictions, events):
    """Without `seen`, a score must know all events up to its time."""
    by_customer = dict(list(frame(events).groupby("id")))
    for prediction in predictions:
        own = by_customer[prediction["id"]]
        known = own[own.index < prediction.get("seen", len(events))]
        expected = expected_features(known, prediction["time"])
        close = {
            n: pytest.approx(v, 1e-9, 1e-9) for n, v in expected.items() if isinstance(v, float)
        }
        assert prediction["fields"] == expected | close, prediction


def assert_each_due_score_once(predictions, events, until, every=DAY):
    """For `ACTIVITY` and events in order. A customer's place in the period is read off a score."""
    made = {}
    for prediction in predictions:
        made.setdefault(prediction["id"], []).append(prediction["time"])
    for who, own in frame(events).groupby("id"):
        status = own[own.type.isin(["cancel", "rejoin"])]
        times, stops = status["at"].to_numpy(), np.append(False, status.type == "cancel")
        tickets = [t for t in own["at"][own.type == "ticket"] if not stops[times.searchsorted(t)]]
        first, scheduled = own["at"].min(), sorted(set(made.get(who, [])) - set(tickets))
        due = range(first + (scheduled[0] - first) % every, until, every) if scheduled else []
        due = [time for time in due if not stops[times.searchsorted(time, "right")]]
        assert due or status["at"].min() < first + every or until <= first + every, who
        assert sorted(t for t in made.get(who, []) if t < until) == sorted(
            time for time in due + tickets if time < until
        ), who
