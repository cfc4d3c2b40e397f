"""Amazon's real signer, with made-up credentials. Nothing here connects to a broker."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import ConfigError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.login import tokens_for
from stream_nb.kafka.clients.login.msk import MskSigner
from stream_nb.kafka.protocols import LoginFailure
from tests.support.aws import KEY, KEY_ID, MSK_LOGIN, isolate, verified
from tests.support.token_server import TokenServer

LOOPBACK = "127.0.0.1:9098"


@pytest.fixture(autouse=True)
def settings(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path, AWS_REGION="eu-north-1")


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", KEY)


def refusal():
    with pytest.raises(LoginFailure) as failure:
        tokens_for(KafkaConfig(properties=MSK_LOGIN), "name").await_token()
    return str(failure.value)


@pytest.mark.parametrize(
    ("servers", "region"),
    [
        ("b-1.orders.a1b2c3.c2.kafka.eu-west-1.amazonaws.com:9098,other:9098", "eu-west-1"),
        ("boot-a1b2c3.c1.kafka-serverless.ap-southeast-2.amazonaws.com:9098", "ap-southeast-2"),
        ("b-2-public.kafka.a1.c3.kafka.us-gov-west-1.amazonaws.com:9198", "us-gov-west-1"),
        ("B-1.ORDERS.A1.C2.KAFKA.CN-NORTH-1.AMAZONAWS.COM.CN:9098", "cn-north-1"),
        ("kafka.example.com:9098", "eu-north-1"),
    ],
)
def test_the_token_is_signed_for_the_brokers_region(keys, monkeypatch, servers, region):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made/up+session=")
    token = MskSigner(servers).sign()
    query = verified(token.value, region)
    assert query["X-Amz-Credential"].startswith(f"{KEY_ID}/")
    assert query["X-Amz-Security-Token"] == "made/up+session="
    assert token.seconds == pytest.approx(int(query["X-Amz-Expires"]), abs=60)


def test_a_profile_gives_the_region_and_keys_that_are_read_again(monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.setenv("AWS_PROFILE", "churn")
    (tmp_path / "config").write_text("[profile churn]\nregion = sa-east-1\n")
    signer = MskSigner(LOOPBACK)
    for key in (KEY, "rotated"):
        lines = f"[churn]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {key}\n"
        (tmp_path / "credentials").write_text(lines)
        assert verified(signer.sign().value, "sa-east-1", key)


def test_a_role_is_assumed_again_under_the_same_name(monkeypatch, tmp_path):
    """As in a pod on EKS. The credentials are about to expire, so each token needs new ones."""
    (tmp_path / "identity").write_text("made-up identity")
    expiry = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    with TokenServer() as mock:
        monkeypatch.setenv("AWS_ENDPOINT_URL", mock.url)
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "identity"))
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/churn")
        signer = MskSigner(LOOPBACK)
        for now, key in enumerate((KEY, "second")):
            clock = SimpleNamespace(time=lambda now=now: now)  # it names a session by the second
            monkeypatch.setattr("botocore.credentials.time", clock)
            fields = {"AccessKeyId": KEY_ID, "SecretAccessKey": key, "SessionToken": "session"}
            text = "".join(f"<{k}>{v}</{k}>" for k, v in (fields | {"Expiration": expiry}).items())
            for tag in ("Credentials", "AssumeRoleWithWebIdentityResult", "Response"):
                text = f"<{tag}>{text}</{tag}>"
            mock.answer = 200, text.encode()
            assert verified(signer.sign().value, "eu-north-1", key)
        assert len({request["RoleSessionName"] for request in mock.requests}) == 1


def test_missing_credentials_are_explained(monkeypatch):
    assert "no AWS credentials were found" in refusal()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    assert "AWS_SECRET_ACCESS_KEY" in refusal()
    monkeypatch.setenv("AWS_PROFILE", "absent")
    assert "(absent) could not be found" in refusal()


def test_what_a_credential_process_printed_is_not_shown(tmp_path, caplog):
    program = json.dumps("import sys; sys.exit('Pa55')")
    process = f"[default]\ncredential_process = {sys.executable} -c {program}\n"
    (tmp_path / "config").write_text(process)
    message = refusal()
    assert "custom-process failed" in message and "Pa55" not in message + caplog.text


def test_a_missing_region_or_a_needless_key_is_a_config_error(client, monkeypatch):
    with pytest.raises(ConfigError, match=r"sasl\.jaas\.config: leave it out"):
        connect(KafkaConfig(client=client, properties=MSK_LOGIN | {"sasl.jaas.config": "x"}), "n")
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(ConfigError, match="Set AWS_REGION"):
        connect(KafkaConfig(client=client, properties=MSK_LOGIN), "name")


def test_an_absent_signer_gives_the_install_command(client, monkeypatch):
    monkeypatch.delitem(sys.modules, MskSigner.__module__)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[msk\]'"):
        connect(KafkaConfig(client=client, properties=MSK_LOGIN), "name")


def test_a_client_without_tokens_loads_neither_library():
    program = (
        "import sys; from stream_nb.kafka.clients import KafkaConfig, connect;"
        "connect(KafkaConfig(client='librdkafka'), 'name'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "confluent_kafka" in loaded and not {"botocore", "httpx2"} & set(loaded)
