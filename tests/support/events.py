"""A small config with all four kinds, and events for it."""

import random

import pytest

from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer

SETTINGS = {
    "events": {"id": "id", "label": "y"},
    "features": {"x": "numeric", "plan": "categorical", "app": "binary", "note": "text"},
}
DAY, START = 86_400, 1_600_000_000
WORDS = ["slow", "refund", "thanks", "great", "cancel", "upgrade", "café"]


def event(number, labelled=True):
    chance = random.Random(number)
    leaves = chance.random() < 0.3
    made = {
        "id": f"e{number}",
        "x": chance.gauss(leaves, 1),
        "plan": chance.choice("abc" + "cc" * leaves),
        "app": chance.random() < 0.6 - 0.3 * leaves,
        "note": " ".join(chance.choices(WORDS + ["cancel"] * leaves, k=3)),
    }
    return made | {"y": "yes" if leaves else "no"} if labelled else made


def events(start, stop):
    """One in five has no label."""
    return [event(number, number % 5 != 4) for number in range(start, stop)]


def scored(numbers, day):
    return [event(n, labelled=False) | {"at": START + day * DAY} for n in numbers]


def left(numbers, day):
    return [{"id": f"e{n}", "y": "yes", "at": START + day * DAY} for n in numbers]


def complete(day):
    """A producer's statement that all labels up to this day have been sent."""
    return [(b"any", b'{"labels_complete_until": %d}' % (START + day * DAY))]


def deserialize(config, records):
    """`records` may be just their values."""
    records = records if isinstance(records, Records) else Records(records, int)
    return JsonDeserializer(config.event_fields).deserialize(records)


def process(config, engine, records):
    return engine.process(deserialize(config, records))


def assert_same_predictions(served, expected):
    assert [p["id"] for p in served] == [p["id"] for p in expected]
    for ours, theirs in zip(served, expected, strict=True):
        assert ours["model_version"] == theirs["model_version"], ours["id"]
        if ours["probabilities"] != theirs["probabilities"]:
            assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-9)
        assert (ours["prediction"], ours["status"]) == (theirs["prediction"], theirs["status"])
