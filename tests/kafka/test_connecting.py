"""Bootstrap hosts that do not answer."""

import socket
from contextlib import ExitStack, closing

import pytest

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.kafka_python import internals
from stream_nb.kafka.protocols import KafkaFailure


@pytest.fixture(params=["drops packets", "accepts"])
def silent(request):
    with ExitStack() as stack:
        full = request.param == "drops packets"
        server = stack.enter_context(
            socket.create_server(("127.0.0.1", 0), backlog=0 if full else 9)
        )
        if full:
            stack.enter_context(socket.create_connection(server.getsockname()))
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_the_other_hosts_are_tried(broker, client, silent, monkeypatch):
    monkeypatch.setattr(internals.random, "sample", lambda hosts, _: hosts)  # the silent one first
    monkeypatch.setattr(internals, "CONNECT_SECONDS", 1.5)
    config = KafkaConfig(bootstrap_servers=[silent, broker, broker], client=client)
    with closing(connect(config, "name").admin()) as admin:
        assert admin.default_replicas() == 1


@pytest.mark.parametrize("silent", ["accepts"], indirect=True)
def test_kafka_python_gives_up_on_a_tls_handshake(silent):
    config = KafkaConfig(bootstrap_servers=silent, properties={"security.protocol": "SSL"})
    with pytest.raises(KafkaFailure, match="is silent"):
        connect(config, "name").admin()
