"""`kafka.properties`: librdkafka's key names, checked in the same way for both clients."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import KafkaFailure

_DEFAULTS = {
    "session.timeout.ms": "10000",
    "heartbeat.interval.ms": "1000",
    "max.poll.interval.ms": "60000",  # also how long a rebalance waits for a member that is gone
}
_ALIASES = {
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
    "compression.codec": "compression.type",
}
CHOICES = {
    "security.protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "ssl.endpoint.identification.algorithm": ("https", "none"),
    "enable.ssl.certificate.verification": ("true", "false"),
    "compression.type": ("none", "gzip", "snappy", "lz4", "zstd"),
}
_FILES = ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location")
_MILLISECONDS = ("session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms")
PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
OAUTH, MSK = "OAUTHBEARER", "AWS_MSK_IAM"

# The guarantees rest on these, or they have a key of their own in the config.
_RESERVED = re.compile(
    r"(request\.required\.)?acks|allow\.auto\.create\.topics|auto\.(commit|offset)\..*"
    r"|bootstrap\.servers|metadata\.broker\.list|delivery\.report\.only\.error"
    r"|enable\.(auto\..*|idempotence|partition\.eof)|group\..*|isolation\.level"
    r"|partition\.assignment\.strategy|partitioner|transaction(al)?\..*"
)


def resolve(config: KafkaConfig, client_id: str) -> dict[str, str]:
    """The properties with their secrets filled in. No message here holds a value."""
    found = {}
    for given, secret in config.properties.items():
        key = _ALIASES.get(given.lower(), given.lower())
        if _RESERVED.fullmatch(key):
            raise wrong(given, "stream-nb sets this itself")
        found[key] = _checked(key, _dereferenced(key, secret.get_secret_value()))
    _check_security(found)
    found = {"client.id": client_id, **_DEFAULTS, **found}
    if int(found["heartbeat.interval.ms"]) >= int(found["session.timeout.ms"]):
        raise wrong("heartbeat.interval.ms", "must be less than session.timeout.ms")
    return found


@contextmanager
def rereading() -> Iterator[None]:
    """Files are read for each connection. They passed at the start, so a fault is a rotation."""
    try:
        yield
    except (ConfigError, OSError) as error:
        raise KafkaFailure(str(error)) from None


def wrong(key: str, problem: str) -> ConfigError:
    return ConfigError(f"kafka.properties.{key}: {problem}")


def tls_context(properties: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=properties.get("ssl.ca.location"))
    except ssl.SSLError:
        raise wrong("ssl.ca.location", "the file holds no PEM certificate") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as in librdkafka
    verify = properties.get("enable.ssl.certificate.verification") != "false"
    context.check_hostname = (
        verify and properties.get("ssl.endpoint.identification.algorithm") != "none"
    )
    context.verify_mode = ssl.CERT_REQUIRED if verify else ssl.CERT_NONE
    if certificate := properties.get("ssl.certificate.location"):
        key, password = properties.get("ssl.key.location"), properties.get("ssl.key.password", "")
        try:
            context.load_cert_chain(certificate, key, password)
        except ssl.SSLError:
            problem = "not the PEM key of ssl.certificate.location, or ssl.key.password is wrong"
            raise wrong("ssl.key.location", problem) from None
    return context


def _dereferenced(key: str, value: str) -> str:
    match = re.fullmatch(r"\$\{(env|file):(.+)\}", value)
    if not match:
        return value
    try:
        if match[1] == "env":
            return os.environ[match[2]]
        return Path(match[2]).read_text("utf-8").rstrip("\r\n")
    except KeyError:
        raise wrong(key, f"the environment variable {match[2]} is not set") from None
    except OSError, UnicodeDecodeError:
        raise wrong(key, f"cannot read the text file {match[2]}") from None


def _checked(key: str, value: str) -> str:
    if key in CHOICES:
        spelled = {choice.lower(): choice for choice in CHOICES[key]}
        if value.lower() not in spelled:
            raise wrong(key, f"write one of {', '.join(CHOICES[key])}")
        return spelled[value.lower()]
    if key in _FILES and not (os.access(value, os.R_OK) and Path(value).is_file()):
        raise wrong(key, "there is no readable file at this path")
    if key in _MILLISECONDS and not re.fullmatch(r"[1-9][0-9]{0,7}", value):
        raise wrong(key, "write a whole number of milliseconds")
    return value.upper() if key == "sasl.mechanism" else value


def _check_security(found: dict[str, str]) -> None:
    """Settings that the protocol would ignore are an error, or the link would be open unawares."""
    protocol, mechanism = found.get("security.protocol", "PLAINTEXT"), found.get("sasl.mechanism")
    for key in found:
        for family in ("ssl", "sasl"):
            if family in key.split(".") and family.upper() not in protocol:
                raise wrong(key, f"needs a security.protocol with {family.upper()}, as SASL_SSL")
        if mechanism == MSK and key.startswith("sasl.") and key != "sasl.mechanism":
            raise wrong(key, f"leave it out: {MSK} takes its credentials from AWS's own settings")
        if mechanism != OAUTH and key.startswith("sasl.oauthbearer."):
            raise wrong(key, f"needs sasl.mechanism: {OAUTH}")
    needed = []
    if "SASL" in protocol:
        needed.append("sasl.mechanism")
    if mechanism in PASSWORD_MECHANISMS:
        needed += ["sasl.username", "sasl.password"]
    if "ssl.certificate.location" in found or "ssl.key.location" in found:
        needed += ["ssl.certificate.location", "ssl.key.location"]
    for key in needed:
        if key not in found:
            raise wrong(key, "is needed with the other security settings")
    if "SSL" in protocol:
        tls_context(found)
