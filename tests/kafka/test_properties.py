import pytest

from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.properties import resolve
from stream_nb.kafka.protocols import KafkaFailure
from tests.support.events import SETTINGS

LOGIN = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "u"}


def config(client, properties):
    return Config.model_validate(
        SETTINGS | {"kafka": {"client": client, "properties": properties}}
    ).kafka


@pytest.mark.parametrize(
    ("properties", "key"),
    [
        ({"no.such.key": "hunter2"}, "no.such.key"),
        ({"isolation.level": "hunter2"}, "isolation.level"),
        ({"security.protocol": "hunter2"}, "security.protocol"),
        ({"sasl.password": "hunter2"}, "sasl.password"),
        ({"ssl.key.password": "hunter2"}, "ssl.key.password"),
        ({"security.protocol": "SSL", "ssl.ca.location": "hunter2"}, "ssl.ca.location"),
        ({"security.protocol": "SSL", "ssl.ca.location": __file__}, "ssl.ca.location"),
        ({"session.timeout.ms": "hunter2"}, "session.timeout.ms"),
        ({"heartbeat.interval.ms": "10000"}, "heartbeat.interval.ms"),
        (LOGIN, "sasl.password"),
        (LOGIN | {"sasl.password": "${env:NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE"),
        (LOGIN | {"sasl.password": "${file:no-such-file}"}, "no-such-file"),
    ],
)
def test_a_wrong_property_is_named_and_its_value_is_not(client, properties, key):
    with pytest.raises(ConfigError, match=key) as error:
        connect(config(client, properties), "name")
    assert "hunter2" not in str(error.value)


def test_a_key_that_only_librdkafka_honours_is_an_error_for_kafka_python():
    properties = {"socket.keepalive.enable": "true"}
    assert connect(config("librdkafka", properties), "name")
    with pytest.raises(ConfigError, match="kafka-python cannot honour"):
        connect(config("kafka-python", properties), "name")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("delivery.timeout.ms", "120000"),
        ("socket.timeout.ms", "60000"),
        ("max.in.flight", "6"),
        ("max.poll.interval.ms", "9999"),
        ("retries", "0"),
        ("receive.message.max.bytes", "1000000"),
        ("error_cb", "print"),
    ],
)
def test_a_key_that_would_fail_every_librdkafka_session_is_an_error_at_once(key, value):
    with pytest.raises(ConfigError, match=key.replace("delivery", "message")):
        connect(config("librdkafka", {key: value}), "name")


def test_a_file_that_is_gone_for_a_moment_is_a_failure_that_may_pass(client, tmp_path):
    (secret := tmp_path / "password").write_text("old")
    made = connect(config(client, LOGIN | {"sasl.password": f"${{file:{secret}}}"}), "name")
    secret.unlink()
    with pytest.raises(KafkaFailure, match="cannot read the text file"):
        made.admin()


def test_a_password_is_passed_on_as_typed_and_never_shown():
    made = config("librdkafka", LOGIN | {"sasl.password": " 1.0 "})
    assert resolve(made, "name")["sasl.password"] == " 1.0 "
    assert "1.0 " not in repr(made) + made.model_dump_json()
