"""`POST /score`, before the real service on Kafka in memory, and then on real Kafka."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import jsonschema
import pytest
from openapi_spec_validator import validate

from stream_nb.model import snapshot
from stream_nb.web import scoring
from stream_nb.web.server import Server
from tests.support.activity import ACTIVITY, history
from tests.support.cluster import until
from tests.support.events import event, events
from tests.support.simulation import Simulation

OUTPUT = {"reasons": 2, "include": ["plan", "extra"]}


def post(port, body, method="POST", path="/score", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content-type": "application/json"} | {
        k.replace("_", "-"): v for k, v in headers.items()
    }
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        assert not reply.getheader("Access-Control-Allow-Origin")
        return reply.status, json.loads(reply.read())


@contextmanager
def serving(sent=None, http=(), **changes):
    run = Simulation(**{"output": OUTPUT, "http": {"port": 0, **dict(http)}} | changes)
    service = run.start()
    service.committed.get()
    run.send(sent or events(0, 300)), run.run(3)
    server = Server(run.config, service.monitor, lambda: service.status, service.committed.get)
    with closing(server):
        yield run, service, urlsplit(server.url).port


@pytest.fixture(scope="module")
def port():
    with serving() as (*_, port):
        yield port


def without_time(prediction):
    return {key: value for key, value in prediction.items() if key != "time"}


def test_it_answers_as_the_topic_does_and_changes_nothing():
    with serving() as (run, service, port):
        asked = [event(n, labelled=False) | {"extra": n} for n in range(300, 340)]
        asked.append(event(340) | {"y": "YES"})
        models = service.engine.model, service.committed.get()
        before = (
            [snapshot.dumps(model, 0) for model in models],
            service.monitor.measurements().counts,
        )
        status, answers = post(port, asked)
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(lambda each: post(port, each), asked)) == [
                (200, a) for a in answers
            ]
        run.run(2)
        assert before == (
            [snapshot.dumps(m, 0) for m in models],
            service.monitor.measurements().counts,
        )
        run.send(asked), run.run(2)
        assert (status, answers) == (200, list(map(without_time, run.predictions()[300:])))


def test_it_never_sees_an_open_or_an_aborted_transaction():
    with serving() as (run, service, port):
        versions, client = [], run.replicas[service]

        def ask(call):
            if call == "send_offsets":
                versions.append(
                    (service.engine.model.version, post(port, {"x": 1})[1]["model_version"])
                )

        client.on_call = ask
        run.send(events(300, 400)), run.run(1)
        assert versions == [(320, 240)]
        run.fail_once(service, "commit", "error")
        run.send(events(400, 500))
        run.until(lambda: service.status.state == "connecting")
        assert post(port, {"x": 1})[1]["model_version"] == 320
        run.run(30)
        assert post(port, {"x": 1})[1]["model_version"] == 400


def test_running_features_are_given_by_name():
    output = ACTIVITY["output"] | {"reasons": 3}
    with serving(history(12), **ACTIVITY | {"output": output, "model": {"learn": True}}) as (
        run,
        _,
        port,
    ):
        run.run(2_000)
        run.send(history(13)[-40:]), run.run(1)
        served = run.predictions()[-1]
        status, answer = post(port, served["fields"] | {"id": served["id"], "at": served["time"]})
    assert (status, answer["status"], answer["time"]) == (200, "ok", served["time"])
    assert answer["fields"] == served["fields"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not JSON"),
        (b"", 400, "not JSON"),
        (b'[{"x": 1}', 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"7", 422, "not an object"),
        ({"x": "lots"}, 422, "x is text"),
        ({"X": 1}, 422, "none of the configured features"),
        ({"id": "e1", "y": "yes"}, 422, "none of the configured features"),
        ([{"x": 1}, {"app": "perhaps"}], 422, "event 1: app"),
        ([{"x": 1}] * 1_001, 413, "1,000 events"),
        ({"note": "x" * 600_000}, 413, "524,288 bytes"),
        (b" " * (2 << 20), 413, "1,048,576 bytes"),
    ],
    ids=range(12),
)
def test_a_wrong_request_is_told_why(port, body, status, words):
    found, answer = post(port, body)
    assert found == status and words in answer["error"]


def test_an_id_is_optional_and_a_list_may_be_empty(port):
    assert post(port, {"x": 1})[1]["id"] is None
    assert post(port, []) == (200, [])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"content_type": "text/plain"}, 415),
        ({"content_type": "application/x-www-form-urlencoded"}, 415),
        ({"method": "OPTIONS", "origin": "https://other.example"}, 405),
        ({"content_type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
def test_a_page_of_another_site_cannot_call_it(port, headers, status):
    assert post(port, {"x": 1}, **headers)[0] == status


def test_away_from_loopback_it_needs_the_token_which_is_never_shown(caplog):
    with serving(http={"host": "0.0.0.0"}) as (*_, port):
        assert post(port, {"x": 1}) == (
            403,
            {"error": "away from loopback, scoring needs http.token"},
        )
    caplog.set_level("DEBUG")
    with serving(http={"host": "0.0.0.0", "token": "s3cret"}) as (run, _, port):
        given = "", "s3cret", "Bearer s3cre", "Bearer s3cret\xe9", "Basic s3cret", "bearer s3cret"
        answers = [post(port, {"x": 1}, authorization=each) for each in given]
        assert [status for status, _ in answers] == [401] * 5 + [200]
        described = post(port, b"", "GET", "/openapi.json")
    assert "s3cret" not in f"{caplog.text} {answers} {described} {run.config!r}"


def test_without_a_model_it_says_so(monkeypatch):
    monkeypatch.setattr(scoring, "_FIRST_COPY_SECONDS", 0.01)
    run = Simulation(http={"port": 0})
    service = run.start()
    with closing(Server(run.config, service.monitor, lambda: service.status)) as server:
        assert post(urlsplit(server.url).port, {"x": 1})[0] == 503


def test_the_description_is_valid_and_fits_the_answers(port):
    _, described = post(port, b"", "GET", "/openapi.json")
    validate(described)
    operation = described["paths"]["/score"]["post"]
    for body in (event(1), events(0, 3), {"x": 1}, {"x": "lots"}):
        status, answer = post(port, body)
        for part, value in (
            (operation["requestBody"], body),
            (operation["responses"][str(status)], answer),
        ):
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": described["components"]})


def test_while_the_service_learns_each_answer_is_the_topics_for_that_version(deploy, client):
    """The same question follows every example, so the topic has its answer for each version."""
    deployment, question, answers = deploy(client, output=OUTPUT), event(0, labelled=False), {}
    service, done = deployment.start().serving(), threading.Event()

    def ask():
        while not done.is_set():
            status, answer = post(service.port, question)
            assert status == 200 and answers.setdefault(answer["model_version"], answer) == answer

    with ThreadPoolExecutor() as threads:
        asking = [threads.submit(ask) for _ in range(3)]
        try:
            deployment.send([question])
            for start in range(0, 3_000, 300):
                deployment.send(e for n in range(start, start + 300) for e in (event(n), question))
                until(lambda: start + 300 in answers)  # noqa: B023
        finally:
            done.set()
        [each.result() for each in asking]
    served = {p["model_version"]: p for p in deployment.predictions() if "label" not in p}
    assert answers == {version: without_time(served[version]) for version in answers}
    assert service.metric("evaluated_total") < 3_000 == service.metric("learned_total")
