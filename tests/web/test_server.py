import json
import socket
import tracemalloc
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from stream_nb.errors import StreamNBError
from stream_nb.monitoring.status import Status
from stream_nb.web.server import MAX_CONNECTIONS, MAX_HEADER_BYTES, Server
from tests.support.monitored import Monitored

PAGE = ("/", "/state.json", "/plotly.min.js")


def serve(status=None, **http):
    run = Monitored({"x": "numeric"}, http={"port": 0, **http})
    return closing(Server(run.config, run.monitor, status or Status))


def get(server, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def test_health_does_not_wait_for_readiness():
    status = Status()
    with serve(lambda: status) as server:
        assert (get(server, "/healthz").status, get(server, "/readyz").status) == (200, 503)
        status = Status("running")
        assert get(server, "/readyz").status == 200
        assert b'streamnb_ready{model="stream-nb"} 1.0' in get(server, "/metrics?x=1").body


def test_a_stuck_loop_fails_both_probes():
    with serve(lambda: Status("running", stuck_at=0)) as server:
        health = get(server, "/healthz")
        assert (health.status, health.body) == (503, b"stuck\n")
        assert get(server, "/readyz").status == 503


def test_it_only_reads():
    with serve() as server:
        assert get(server, "/", "POST").status == 405
        assert get(server, "/assets/../server.py").status == 404
        head = get(server, "/healthz", "HEAD")
        assert (head.status, head.body) == (200, b"")


def test_a_port_in_use_is_named():
    with serve() as server, pytest.raises(StreamNBError, match=r"http\.port"):
        serve(port=urlsplit(server.url).port)


def test_the_port_is_free_after_closing():
    with serve() as first:
        get(first, "/healthz")
    with serve(port=urlsplit(first.url).port) as second:
        assert get(second, "/healthz").status == 200


@pytest.mark.parametrize(
    ("host", "status_page", "expected"),
    [
        ("127.0.0.1", None, 200),
        ("localhost", None, 200),
        ("127.0.0.1", False, 404),
        ("0.0.0.0", None, 404),
        ("0.0.0.0", True, 200),
    ],
)
def test_the_page_is_on_by_default_only_on_loopback(host, status_page, expected):
    with serve(host=host, status_page=status_page) as server:
        assert {get(server, path).status for path in PAGE} == {expected}
        assert get(server, "/metrics").status == 200


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:9108", 200),
        ("[::1]:9108", 200),
        ("127.0.0.1", 200),
        ("rebound.example:9108", 403),
        ("localhost.example", 403),
        ("127.0.0.1.example", 403),
    ],
)
def test_loopback_answers_to_its_own_names_alone(host, expected):
    with serve() as server:
        assert {get(server, path, Host=host).status for path in (*PAGE, "/metrics")} == {expected}


def test_the_page_may_load_nothing_from_elsewhere():
    with serve() as server:
        policy = get(server, "/").headers["Content-Security-Policy"]
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert "unsafe" not in rules["script-src"]


def test_viewers_share_one_reading_of_the_model(monkeypatch):
    monkeypatch.setattr("stream_nb.web.page.time.monotonic", lambda: 1.0)
    readings = []
    with serve(lambda: readings.append(1) or Status()) as server:
        states = [json.loads(get(server, "/state.json").body) for _ in range(5)]
    assert len(readings) == 1
    assert states[-1]["events"] == 0


@pytest.mark.parametrize("sent", [b"GET /plotly.min.js HTTP/1.0\r\n\r\n", b"GET /met", b""])
def test_slow_clients_cost_little_and_do_not_keep_probes_out(sent, caplog):
    with serve(lambda: Status("running")) as server, ExitStack() as stack:
        address = "127.0.0.1", urlsplit(server.url).port
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        slow = []
        for _ in range(MAX_CONNECTIONS + 40):
            slow.append(stack.enter_context(socket.create_connection(address, 30)))
            slow[-1].sendall(sent)
            if len(slow) == 1:
                get(server, "/healthz")  # so that it is the quietest
        assert {get(server, path).status for path in ("/healthz", "/readyz", "/metrics")} == {200}
        assert tracemalloc.get_traced_memory()[1] < 60 << 20
        with suppress(ConnectionResetError):
            assert len(slow[0].makefile("rb").read()) < 2 << 20  # it was dropped
        assert b"plotly.js" in get(server, "/plotly.min.js").body
    assert not caplog.records


def test_headers_have_a_limit():
    with (
        serve() as server,
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as raw,
    ):
        raw.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * MAX_HEADER_BYTES)
        assert raw.recv(100).startswith(b"HTTP/1.1 400")
