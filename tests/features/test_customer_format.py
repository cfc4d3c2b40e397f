"""The changelog of running features: its stored form, and damage to it."""

from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from stream_nb.engine.engine import Engine
from stream_nb.errors import FormatError
from tests.support.activity import activity_config, assert_features, history, outcomes, scores

CONFIG = activity_config(labels=None, events={"label": "y"})
EVENTS = history(4, customers=8)
STORED = Path(__file__).parent / "fixtures" / "features-v1.msgpack"  # after the first 100 of them


def restored(records):
    engine = Engine(CONFIG)
    engine.customers.partitions[0].restore(*zip(*records, strict=True))
    return engine


def test_format_1_carries_on():
    engine = restored(msgspec.msgpack.decode(STORED.read_bytes()))
    made = scores(CONFIG, EVENTS[100:], engine=engine)
    assert_features([each | {"seen": each["seen"] + 100} for each in made], EVENTS)
    assert len(made) > 8


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_damaged_byte_of_a_row_is_refused_or_harmless():
    *others, (key, value) = msgspec.msgpack.decode(STORED.read_bytes())
    refused = 0
    for at in range(len(value)):
        refused += 1
        damaged = value[:at] + bytes([value[at] ^ 0xFF]) + value[at + 1 :]
        with suppress(FormatError):
            engine = restored([*others, (key, damaged)])
            refused -= 1
            assert list(outcomes(CONFIG, EVENTS[100:], engine=engine))
    assert 10 < refused < len(value)
