"""Tokens from an OAuth server, by the client credentials grant (RFC 6749, section 4.4)."""

import base64
import math
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx2
import msgspec

from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients.login.token_source import BearerToken
from stream_nb.kafka.clients.properties import wrong
from stream_nb.kafka.protocols import CALL_SECONDS

_URL = "sasl.oauthbearer.token.endpoint.url"
_ID, _SECRET = "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret"
_SCOPE, _EXTENSIONS = "sasl.oauthbearer.scope", "sasl.oauthbearer.extensions"
_FIXED = {"sasl.oauthbearer.method": "oidc", "sasl.oauthbearer.grant.type": "client_credentials"}
_ANSWER_BYTES = 1 << 20
_USUAL_SECONDS = 60.0  # taken for the life of a token that does not state one
_LONGEST_SECONDS = 86_400.0
_LOGIN = f"{_ID} and {_SECRET}"
# The standard's error codes, and what to check for each. The server's other words are never shown,
# since they may quote the request.
_ERRORS = {
    "invalid_client": _LOGIN,
    "invalid_grant": _LOGIN,
    "unauthorized_client": f"{_LOGIN}, and that the client may use client credentials",
    "unsupported_grant_type": "that the client may use client credentials",
    "invalid_scope": _SCOPE,
    "invalid_request": f"{_SCOPE} and {_URL}",
}


class _TokenAnswer(msgspec.Struct):
    access_token: str = ""
    expires_in: float | None = None
    error: str | None = None


class _Claims(msgspec.Struct):
    exp: float


def check(given: dict[str, str]) -> None:
    if _URL not in given:
        raise wrong(_URL, "is needed with OAUTHBEARER. For IAM, write sasl.mechanism: AWS_MSK_IAM")
    for key, only in _FIXED.items():
        if given.get(key, only).lower() != only:
            raise wrong(key, f"write {only}")
    for key in (_ID, _SECRET):
        if not given.get(key):
            raise wrong(key, "is needed with OAUTHBEARER")
    _endpoint(given)
    _authorities(given)


def extensions(given: dict[str, str]) -> dict[str, str]:
    found = {}
    for pair in filter(str.strip, given.get(_EXTENSIONS, "").split(",")):
        name, _, value = map(str.strip, pair.partition("="))
        if name == "auth" or not re.fullmatch(r"[A-Za-z]+=[ -~]+", f"{name}={value}"):  # RFC 7628
            raise wrong(_EXTENSIONS, "write pairs like logicalCluster=lkc-1,identityPoolId=pool-1")
        found[name] = value
    return found


def fetch(properties: Callable[[], dict[str, str]]) -> BearerToken:
    """The properties are read each time, so that a rotated secret is used."""
    given = properties()
    server = f"the token server at {_endpoint(given).netloc.decode()}"
    try:
        status, body = _post(given)
    except httpx2.HTTPError as error:
        cause = str(error) if isinstance(error, httpx2.ConnectError) else type(error).__name__
        keys = f"https.ca.location and {_URL}" if "certificate" in cause.lower() else _URL
        raise StreamNBError(f"{server} does not answer: {cause}. Check {keys}") from None
    answer = _TokenAnswer()
    with suppress(ValueError, msgspec.DecodeError):
        answer = msgspec.json.decode(body, type=_TokenAnswer, strict=False)  # "3600" is a number
    if status == httpx2.codes.OK and re.fullmatch(r"[!-~]+", answer.access_token):
        return BearerToken(answer.access_token, _lifetime(answer))
    if answer.error in _ERRORS:
        raise StreamNBError(f"{server} says {answer.error}. Check {_ERRORS[answer.error]}")
    problem = f"{server} answers with HTTP {status} and no token"
    if httpx2.codes.is_redirect(status):
        problem += "; a redirect is never followed"
    elif httpx2.codes.is_server_error(status) or status == httpx2.codes.TOO_MANY_REQUESTS:
        raise StreamNBError(problem)
    raise StreamNBError(f"{problem}. Check {_LOGIN if status in (401, 403) else _URL}")


def _post(given: dict[str, str]) -> tuple[int, bytes]:
    """The request that librdkafka and Java's client make."""
    form = {"grant_type": "client_credentials"}
    if scope := given.get(_SCOPE):
        form["scope"] = scope
    body, deadline = b"", time.monotonic() + CALL_SECONDS
    with httpx2.stream(
        "POST",
        _endpoint(given),
        data=form,
        auth=(given[_ID], given[_SECRET]),
        headers={"Accept": "application/json"},
        verify=_authorities(given),
        timeout=CALL_SECONDS - 2,  # so that its own error, which names the server, comes first
        follow_redirects=False,
    ) as response:
        for part in response.iter_bytes():
            body += part
            if len(body) > _ANSWER_BYTES or time.monotonic() > deadline:
                break
    return response.status_code, body


def _lifetime(answer: _TokenAnswer) -> float:
    """`expires_in` is optional, and the broker goes by a JWT's own `exp`, which may come sooner.

    An `exp` in the past says that our clock is wrong, so it is left out.
    """
    stated = [answer.expires_in or 0]
    with suppress(IndexError, ValueError, msgspec.DecodeError):
        claims = base64.urlsafe_b64decode(answer.access_token.split(".")[1] + "==")
        stated.append(msgspec.json.decode(claims, type=_Claims).exp - time.time())
    least = min((seconds for seconds in stated if 0 < seconds < math.inf), default=_USUAL_SECONDS)
    return min(least, _LONGEST_SECONDS)


def _endpoint(given: dict[str, str]) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(given[_URL].strip())
        if url.scheme in ("http", "https") and url.host and not url.userinfo:
            return url
    raise wrong(_URL, "write https://HOST/PATH, with no login in it")


def _authorities(given: dict[str, str]) -> ssl.SSLContext:
    """As in librdkafka, the location is a file, a folder, or `probe` for the system's."""
    location, text = given.get("https.ca.location", "probe"), given.get("https.ca.pem")
    try:
        if location == "probe":
            context = ssl.create_default_context(cadata=text)
        elif Path(location).is_dir():
            context = ssl.create_default_context(capath=location)
        else:
            context = ssl.create_default_context(cafile=location)
    except OSError, TypeError, ValueError:
        key = "https.ca.pem" if location == "probe" else "https.ca.location"
        raise wrong(key, "there is no PEM certificate to read") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as for the brokers
    return context
