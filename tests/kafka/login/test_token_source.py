import gc
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.login.token_source import BearerToken, TokenSource
from stream_nb.kafka.protocols import LoginFailure
from tests.support.cluster import until


class Issuer:
    """Its tokens are the times at which they expire, on a clock that `advance` moves."""

    def __init__(self, seconds):
        self.seconds, self.now, self.away, self.requests = seconds, 1_000, False, 0
        self.source = TokenSource(self.fetch, {}, SimpleNamespace(time=lambda: self.now))

    def fetch(self):
        self.requests += 1
        if self.away:
            raise StreamNBError("it is away")
        return BearerToken(str(self.now + self.seconds), self.seconds)

    def advance(self, seconds):
        for _ in range(seconds):
            self.source.renew_if_due()
            self.now += 1
            yield int(self.source.token) > self.now


@given(life=st.integers(20, 200), before=st.integers(1, 300), share=st.floats(0, 1))
def test_an_outage_of_almost_half_a_tokens_life_never_leaves_an_expired_one(life, before, share):
    issuer = Issuer(life)
    assert all(issuer.advance(before))
    issuer.away = True
    assert all(issuer.advance(int(share * (life // 2 - 7))))
    issuer.away = False
    assert all(issuer.advance(life))


def test_an_outage_is_logged_once_and_does_not_flood_the_issuer(caplog):
    issuer = Issuer(600)
    assert all(issuer.advance(600)) and issuer.requests == 2
    issuer.away = True
    assert not all(issuer.advance(600))
    assert issuer.requests < 2 + 600 / 5 + 5
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    issuer.away = False
    assert list(issuer.advance(6))[-1]


def test_connections_share_a_token_until_it_is_old_enough_to_have_been_revoked():
    issuer = Issuer(3_600)
    for _ in range(5):
        issuer.source.await_token()
    assert (issuer.source.token, issuer.requests) == ("4600", 1)
    issuer.now += 60
    issuer.source.await_token()
    until(lambda: issuer.source.token == "4660")


def test_an_issuer_that_hangs_is_left_behind(monkeypatch):
    monkeypatch.setattr("stream_nb.kafka.clients.login.token_source.CALL_SECONDS", 0.05)
    released = threading.Event()
    with pytest.raises(LoginFailure, match="no token came within"):
        TokenSource(released.wait, {}).await_token()
    released.set()


def test_an_unforeseen_error_is_named_but_not_quoted():
    with pytest.raises(LoginFailure, match=r"failed with ValueError$"):
        TokenSource(lambda: int("hunter2"), {}).await_token()


def test_renewal_ends_with_the_client():
    before = set(threading.enumerate())
    source = TokenSource(lambda: BearerToken("token", 600), {})
    source.await_token()
    started = set(threading.enumerate()) - before
    assert started
    del source
    gc.collect()
    until(lambda: not any(thread.is_alive() for thread in started))
