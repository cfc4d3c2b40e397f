import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.engine.engine import Engine
from stream_nb.errors import ConfigError
from tests.support.reference_join import Driver, Record, join_config


def events(count):
    labels = np.random.default_rng(0).choice(["a", "b", "c", ""], count).tolist()
    return [Record("id", 0, float(x), label or None) for x, label in enumerate(labels)]


@settings(max_examples=40)
@given(st.integers(1, 70), st.integers(1, 70))
def test_each_label_is_learned_so_many_events_late(delay, batch_size):
    stream, expected = events(60), []
    for at in range(len(stream) + delay):
        if at < len(stream):
            expected.append(("scored", stream[at].x))
        if at >= delay and stream[at - delay].label:
            expected.append(("learned", stream[at - delay].x, stream[at - delay].label))
    assert Driver(join_config(), delay=delay).play(stream, batch_size).finish().story == expected


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_the_served_probabilities_are_judged(batch_size):
    stream = events(100)
    driver = Driver(join_config(), delay=10).play(stream, batch_size).finish()
    expected = [
        (event.label, served[event.label])
        for event, served in zip(stream, driver.served(), strict=True)
        if len(served) > 1 and event.label in served
    ]
    assert len(expected) > 50
    assert [(label, chance) for label, _, chance in driver.evaluations()] == expected


def test_a_rejected_record_is_no_event():
    stream = [Record("a", x=0.0, label="a"), Record("b", label="b"), Record("c", x=1.0)]
    story = Driver(join_config(), delay=1).play(stream).story
    assert story == [("scored", 0.0), ("scored", 1.0), ("learned", 0.0, "a")]


def test_delay_and_wait_exclude_each_other():
    with pytest.raises(ConfigError, match=r"labels\.wait"):
        Engine(join_config(wait="1d"), delay=5)
