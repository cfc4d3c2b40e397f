"""A call that a client never ends."""

from threading import Event
from types import SimpleNamespace

import pytest

from stream_nb.kafka.clients import deadlines
from stream_nb.kafka.protocols import KafkaFailure, LoginFailure


class Stuck:
    """A client and its one connection."""

    tokens = None

    def __init__(self, closes_while_in_use):
        self.closes_while_in_use = closes_while_in_use
        self.released, self.closed = Event(), Event()
        self.commit, self.close = self.released.wait, self.closed.set

    def producer(self, _):
        return type("Producer", (), {"commit": self.commit, "close": self.close})()


@pytest.mark.parametrize("closes_while_in_use", [True, False])
def test_it_is_left_behind_and_its_connection_closes_once_that_is_safe(
    closes_while_in_use, monkeypatch
):
    client = Stuck(closes_while_in_use)
    producer = deadlines.Guarded(client).producer("id")
    monkeypatch.setattr(deadlines, "FAILOVER_SECONDS", 0)
    with pytest.raises(KafkaFailure, match="did not answer"):
        producer.commit()
    producer.close()
    assert client.closed.is_set() == closes_while_in_use
    client.released.set()
    assert client.closed.wait(30)


def test_it_is_not_waited_for_without_a_token(monkeypatch):
    client = Stuck(closes_while_in_use=True)
    producer = deadlines.Guarded(client).producer("id")
    client.tokens = SimpleNamespace(failure=lambda: LoginFailure("the issuer is away"))
    monkeypatch.setattr(deadlines, "FAILOVER_SECONDS", 3_600)
    monkeypatch.setattr(deadlines, "_SLACK_SECONDS", 0.01)
    with pytest.raises(KafkaFailure, match="the issuer is away"):
        producer.commit()
    client.released.set()
