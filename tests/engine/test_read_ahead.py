from threading import Event

import pytest

from stream_nb.engine.read_ahead import ReadAhead


def test_a_batch_is_read_while_the_call_runs_and_only_two_are_held():
    numbers, was_read = iter(range(9)), Event()
    ahead = ReadAhead(lambda: was_read.set() or next(numbers), lambda: True)
    assert [ahead.during(lambda: was_read.wait(60)) for _ in range(4)] == [True] * 4
    assert [ahead.take() for _ in range(3)] == [0, 1, None]


def test_a_failure_to_read_comes_after_the_batches_before_it_and_ends_the_reading():
    divisors = iter([1, 0, 2])
    ahead = ReadAhead(lambda: 4 // next(divisors), lambda: True)
    assert [ahead.during(lambda: "done") for _ in range(3)] == ["done"] * 3
    assert ahead.take() == 4
    ahead.during(int)
    with pytest.raises(ZeroDivisionError):
        ahead.take()
    assert list(divisors) == [2]


def test_a_failed_call_keeps_what_was_read_meanwhile():
    ahead = ReadAhead(lambda: "batch", lambda: True)
    with pytest.raises(ZeroDivisionError):
        ahead.during(lambda: 1 / 0)
    assert ahead.take() == "batch"
