"""OAuth and MSK's tokens, against a broker that checks JWTs which last for seconds.

Most of the time goes on waiting for tokens to expire, so the two clients run side by side.
"""

import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import product
from socketserver import ThreadingTCPServer
from threading import Thread

import pytest

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka.clients import connect
from stream_nb.kafka.protocols import KafkaFailure, Partition
from tests.support import aws
from tests.support.broker import Broker
from tests.support.cluster import CLIENTS, Deployment, until
from tests.support.events import SETTINGS, events
from tests.support.programs import require
from tests.support.token_server import TokenServer

LISTENERS = {"OAUTH": "SASL_PLAINTEXT", "REAUTH": "SASL_PLAINTEXT"}
REAUTH = {"listener.name.reauth.oauthbearer.connections.max.reauth.ms": 3_000}


@pytest.fixture(scope="module")
def issuer():
    with TokenServer(seconds=6) as server:
        yield server


@pytest.fixture(scope="module")
def secured(issuer, tmp_path_factory):
    require("java")
    require("mvn")
    settings = issuer.broker_settings(LISTENERS) | REAUTH
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(*issuer.broker_variable())
        with Broker(tmp_path_factory.mktemp("oauth"), None, LISTENERS, settings) as broker:
            yield broker


def side_by_side(work, items):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(work, items))


def kafka(secured, issuer, listener="OAUTH", **changes):
    address = f"127.0.0.1:{secured.ports[listener]}"
    return {"bootstrap_servers": address, "properties": issuer.properties(**changes)}


def outlive_every_token(issuer):
    expiry = issuer.last_expiry
    until(lambda: time.time() > expiry + 1)


class Connections:
    """One of each kind, on a topic of their own."""

    def __init__(self, config, name, stack):
        client, self.partition = connect(config, name), Partition(name, 0)
        self.admin = stack.enter_context(closing(client.admin()))
        self.admin.create_topic(name, 1, 1, {})
        until(lambda: self.admin.describe([name]))
        self.plain = stack.enter_context(closing(client.producer(None)))
        self.transactional = stack.enter_context(closing(client.producer(name)))
        self.consumer = stack.enter_context(closing(client.consumer()))
        self.member = stack.enter_context(closing(client.group(name, [name])))
        self.consumer.assign({self.partition: 0})
        self.assignment = until(lambda: self.member.poll(0.1))

    def use_each(self, send_offsets=True):
        """Each must work at the first call. Offsets are taken only if the member kept its place."""
        partition, read = self.partition, []
        assert self.admin.first_offsets([partition]) == {partition: 0}
        self.plain.send(partition.topic, [None], [b"plain"])
        self.plain.flush()
        self.transactional.begin()
        self.transactional.send(partition.topic, [None], [b"in a transaction"])
        if send_offsets:
            self.transactional.send_offsets({partition: 1}, self.assignment)
        self.transactional.commit()
        assert self.member.committed([partition])[partition].offset == 1
        until(lambda: read.extend(self.consumer.poll(0.1).values) or len(read) == 2)
        assert read == [b"plain", b"in a transaction"]


def test_idle_connections_outlive_their_tokens_and_a_restart_of_the_broker(secured, issuer):
    def opened(way):
        settings = kafka(secured, issuer, way[1])
        settings["properties"] |= {"session.timeout.ms": "200000", "max.poll.interval.ms": "300000"}
        return Connections(KafkaConfig(client=way[0], **settings), "-".join(way), stack)

    with ExitStack() as stack:
        everyone = side_by_side(opened, product(CLIENTS, LISTENERS))
        outlive_every_token(issuer)  # and nothing is polled
        side_by_side(Connections.use_each, everyone)
        secured.stop()
        secured.start()
        # With or without a login, librdkafka hangs on offsets once its coordinator has died.
        side_by_side(lambda connections: connections.use_each(send_offsets=False), everyone)


def test_the_service_outlasts_the_token_server(secured, issuer, tmp_path):
    with ExitStack() as stack:
        deployments = [
            stack.enter_context(Deployment(secured.address, tmp_path, client, SETTINGS))
            for client in CLIENTS
        ]
        stack.callback(setattr, issuer, "answer", None)
        login = kafka(secured, issuer)
        services = [deployment.start(kafka=login) for deployment in deployments]
        for deployment, service in zip(deployments, services, strict=True):
            deployment.send(events(0, 10))
            service.reaches("model_version", 8)

        issuer.answer = 503, b""
        for deployment, service in zip(deployments, services, strict=True):
            until(lambda service=service: "cannot get a token to log in" in service.log)
            service.reaches("ready", 0)
            assert service.get("/healthz") and not service.get("/readyz")
            assert "HTTP 503" in service.log
            deployment.send(events(10, 20))

        issuer.answer = None
        for deployment, service in zip(deployments, services, strict=True):
            service.reaches("model_version", 16)
            assert len(deployment.predictions()) == 20
            shown = service.log + service.get("/metrics") + service.get("/")
            assert not [secret for secret in ["Pa55", *issuer.tokens] if secret in shown]
        issuer.answer = 503, b""
        side_by_side(lambda service: service.stop(), services)


def test_a_wrong_secret_ends_the_start_with_its_key(secured, issuer, tmp_path):
    with Deployment(secured.address, tmp_path, "librdkafka", SETTINGS) as deployment:
        login = kafka(secured, issuer, client_secret="wrong-Pa55")
        message = deployment.command("tail", status=1, kafka=login).stderr
    assert "sasl.oauthbearer.client.secret" in message and message.count("\n") == 1
    assert "Pa55" not in message


@contextmanager
def recording_proxy(port):
    """Yields its address, and all that clients have sent through it."""
    sent = bytearray()

    def relay(near, *_):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                sent.extend(data if source is near else b"")
                (far if source is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), relay) as proxy:
        proxy.daemon_threads = True
        Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}", sent
        proxy.shutdown()


def test_extensions_reach_the_broker(secured, issuer, client):
    login = issuer.properties(extensions="logicalCluster=lkc-1, identityPoolId=pool-2")
    with recording_proxy(secured.ports["OAUTH"]) as (address, sent):
        config = KafkaConfig(client=client, bootstrap_servers=address, properties=login)
        connect(config, "name").admin().close()
    assert b"\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01\x01" in sent


def test_msks_token_reaches_the_broker_and_its_refusal_is_told(secured, monkeypatch, tmp_path):
    """This broker wants a JWT, so it refuses."""
    keys = {"AWS_ACCESS_KEY_ID": aws.KEY_ID, "AWS_SECRET_ACCESS_KEY": aws.KEY}
    aws.isolate(monkeypatch, tmp_path, AWS_DEFAULT_REGION="eu-west-1", **keys)

    def attempt(client):
        with recording_proxy(secured.ports["OAUTH"]) as (address, sent):
            config = KafkaConfig(client=client, bootstrap_servers=address, properties=aws.MSK_LOGIN)
            with pytest.raises(KafkaFailure, match=r"(?i)authentication") as failure:
                connect(config, "name").admin()
        return re.search(rb"auth=Bearer (.*?)\x01", bytes(sent))[1].decode(), str(failure.value)

    for token, message in side_by_side(attempt, CLIENTS):
        assert aws.verified(token, "eu-west-1") and token not in message
