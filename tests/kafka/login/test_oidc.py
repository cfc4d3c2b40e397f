"""The OAuth keys, and what token servers answer. Brokers are in service/test_token_login.py."""

import socket
import ssl
import string
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joserfc import jwt
from joserfc.jwk import OctKey

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.login import client_properties, oidc, tokens_for
from stream_nb.kafka.protocols import LoginFailure
from tests.support.broker import free_port
from tests.support.certificates import certify
from tests.support.cluster import until
from tests.support.token_server import SECRET, TokenServer

URL = "sasl.oauthbearer.token.endpoint.url"


@pytest.fixture
def server():
    with TokenServer() as started:
        yield started


def logged_in(properties):
    source = tokens_for(KafkaConfig(properties=properties), "name")
    source.await_token()
    return source


def refusal(properties):
    with pytest.raises(LoginFailure) as failure:
        logged_in(properties)
    assert "Pa55" not in str(failure.value)
    return str(failure.value)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (URL, None),
        (URL, "hunter2.example/token"),
        (URL, "file:///hunter2"),
        (URL, "https://me:hunter2@127.0.0.1/token"),
        (URL, "https://127.0.0.1:hunter2/token"),
        ("sasl.oauthbearer.client.id", None),
        ("sasl.oauthbearer.client.secret", ""),
        ("sasl.oauthbearer.method", "hunter2"),
        ("sasl.oauthbearer.grant.type", "password"),
        ("sasl.oauthbearer.scopes", "hunter2"),
        ("sasl.oauthbearer.extensions", "hunter2"),
        ("sasl.oauthbearer.extensions", "auth=hunter2"),
        ("sasl.oauthbearer.extensions", "extension_logicalCluster=hunter2"),
        ("sasl.oauthbearer.extensions", "a=hunter2\x01b=c"),
        ("https.ca.location", "hunter2"),
        ("https.ca.location", __file__),
        ("https.ca.pem", "hunter2"),
    ],
)
def test_a_wrong_key_is_named_and_its_value_is_not(client, server, key, value):
    properties = {k: v for k, v in (server.properties() | {key: value}).items() if v is not None}
    with pytest.raises(ConfigError, match=key) as error:
        connect(KafkaConfig(client=client, properties=properties), "name")
    assert "hunter2" not in str(error.value)
    assert server.requests == []


def test_oauth_keys_are_an_error_with_another_mechanism(client, server):
    password = {"sasl.mechanism": "PLAIN", "sasl.username": "u", "sasl.password": "p"}
    with pytest.raises(ConfigError, match=r"needs sasl\.mechanism: OAUTHBEARER"):
        connect(KafkaConfig(client=client, properties=server.properties() | password), "name")


def test_librdkafkas_other_ways_to_a_token_are_left_to_it():
    properties = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}
    properties["enable.sasl.oauthbearer.unsecure.jwt"] = "true"
    properties["sasl.oauthbearer.config"] = "principal=me"
    config = KafkaConfig(client="librdkafka", properties=properties)
    assert connect(config, "name") and tokens_for(config, "name") is None
    assert client_properties(config, "name").items() >= properties.items()
    with pytest.raises(ConfigError, match="librdkafka may"):
        connect(KafkaConfig(properties=properties), "name")


def test_the_request_has_the_grant_and_the_scope(server):
    assert logged_in(server.properties(scope="kafka api://a/.default")).token == server.tokens[0]
    assert server.requests == [
        {"grant_type": "client_credentials", "scope": "kafka api://a/.default"}
    ]


@given(
    st.dictionaries(
        st.text(string.ascii_letters[1:], min_size=1),
        st.text(string.digits + string.punctuation.replace(",", ""), min_size=1),
    ),
    st.sampled_from([",", ", "]),
)
def test_extensions_are_read_back(pairs, comma):
    text = comma.join(map("=".join, pairs.items()))
    assert oidc.extensions({"sasl.oauthbearer.extensions": text}) == pairs


@pytest.mark.parametrize(
    ("expires_in", "exp", "seconds"),
    [
        (3_600, None, 3_600),
        ("3600", None, 3_600),
        (None, 900, 900),
        (3_600, 900, 900),  # a token from the server's cache
        (3_600, -900, 3_600),  # our clock is ahead
        (None, None, 60),
    ],
)
def test_a_token_lasts_for_the_least_time_that_is_stated(server, expires_in, exp, seconds):
    claims = {"exp": int(time.time()) + (exp or 0)}
    token = jwt.encode({"alg": "HS256"}, claims, OctKey.generate_key()) if exp else "opaque"
    server.answer = 200, {"access_token": token, "expires_in": expires_in}
    fetched = oidc.fetch(server.properties)
    assert (fetched.value, fetched.seconds) == (token, pytest.approx(seconds, rel=0.05))
    assert token not in repr(fetched)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((400, {"error": "invalid_scope"}), "invalid_scope. Check sasl.oauthbearer.scope"),
        ((401, {"error": SECRET}), "HTTP 401 and no token. Check sasl.oauthbearer.client.id"),
        ((404, b"\xff" + SECRET.encode()), f"HTTP 404 and no token. Check {URL}"),
        ((200, b"<html>" * 1_000_000), f"HTTP 200 and no token. Check {URL}"),
        ((200, {"access_token": "a\x01Pa55"}), "HTTP 200 and no token"),
        ((503, {"access_token": "Pa55"}), "HTTP 503 and no token"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_answer_without_a_token_is_explained_and_never_quoted(server, answer, words):
    server.answer = answer
    assert words in refusal(server.properties())


def test_a_wrong_secret_or_address_names_its_key(server):
    wrong_secret = refusal(server.properties(client_secret="wrong-Pa55"))
    assert "invalid_client" in wrong_secret and "sasl.oauthbearer.client.secret" in wrong_secret
    closed = f"127.0.0.1:{free_port()}"
    message = refusal(server.properties(token_endpoint_url=f"http://{closed}/token?key=Pa55"))
    assert closed in message and "refused" in message and URL in message


def test_a_silent_server_is_given_up(server, monkeypatch):
    monkeypatch.setattr(oidc, "CALL_SECONDS", 2.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(StreamNBError, match=r"does not answer: .*Timeout"):
            oidc.fetch(lambda: server.properties(token_endpoint_url=url))


def test_a_redirect_is_not_followed(server):
    with TokenServer() as other:
        server.answer = 307, b"", [("Location", f"{other.url}/token")]
        assert "a redirect is never followed" in refusal(server.properties())
        assert other.requests == []


def test_a_rotated_secret_is_used_for_the_next_token(server, tmp_path):
    (file := tmp_path / "secret").write_text(SECRET + "\n", "utf-8")
    server.seconds = 10
    source = logged_in(server.properties(client_secret=f"${{file:{file}}}"))
    server.secret = "rotated"
    file.write_text("rotated")
    source.renews_at, old = 0, list(server.tokens)
    until(lambda: source.token not in old)


def test_the_servers_certificate_and_name_are_verified(tmp_path):
    certify(tmp_path, "ca")
    certify(tmp_path, "server", "ca")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    trusted = {"https.ca.location": str(tmp_path / "ca.crt")}
    with TokenServer(tls=tls) as server:
        assert "Check https.ca.location" in refusal(server.properties())
        misnamed = server.properties(token_endpoint_url=f"https://localhost:{server.server_port}")
        assert "mismatch" in refusal(misnamed | trusted)
        assert server.requests == []
        for authority in (trusted, {"https.ca.pem": (tmp_path / "ca.crt").read_text()}):
            assert logged_in(server.properties() | authority).token == server.tokens[-1]
