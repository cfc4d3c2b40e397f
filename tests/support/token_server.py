"""An OAuth server on loopback, and the settings with which a broker checks its tokens."""

import base64
import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl
from uuid import uuid4

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, SECRET = "service", "s3cret+Pa55/é="
_KEY = RSAKey.generate_key(2048, {"kid": "test", "use": "sig", "alg": "RS256"})
_OAUTH = "org.apache.kafka.common.security.oauthbearer"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"keys": [_KEY.as_dict(private=False)]})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        self.server.requests.append(form)
        self.reply(*(self.server.answer or self.server.grant(login.decode())))

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


class TokenServer(ThreadingHTTPServer):
    """Set `answer` to a status, a body and perhaps headers, to send in place of a token."""

    def __init__(self, seconds=600, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.seconds, self.secret, self.answer = seconds, SECRET, None
        self.requests, self.tokens, self.last_expiry = [], [], 0

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def grant(self, login):
        if login != f"{CLIENT_ID}:{self.secret}":
            return 401, {"error": "invalid_client", "error_description": f"{login} is unknown"}
        now = int(time.time())
        self.last_expiry = now + self.seconds
        claims = {"sub": CLIENT_ID, "aud": "kafka", "jti": uuid4().hex}
        claims |= {"iat": now, "exp": self.last_expiry}
        self.tokens.append(token := jwt.encode({"alg": "RS256", "kid": "test"}, claims, _KEY))
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.seconds}

    def properties(self, **changes):
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": f"{self.url}/token",
            "sasl.oauthbearer.client.id": CLIENT_ID,
            "sasl.oauthbearer.client.secret": SECRET,
        } | {f"sasl.oauthbearer.{key.replace('_', '.')}": value for key, value in changes.items()}

    def broker_settings(self, listeners):
        """For Kafka's own validator, which checks the signature, the audience and the expiry."""
        settings = {
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": f"{self.url}/keys",
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.clock.skew.seconds": 0,
        }
        for listener in listeners:
            sasl = f"listener.name.{listener.lower()}.oauthbearer.sasl"
            settings[f"{sasl}.jaas.config"] = f"{_OAUTH}.OAuthBearerLoginModule required;"
            settings[f"{sasl}.server.callback.handler.class"] = (
                f"{_OAUTH}.OAuthBearerValidatorCallbackHandler"
            )
        return settings

    def broker_variable(self):
        """Of the environment: Kafka fetches keys only from a URL that is allowed there."""
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self.url}/keys"
        return "JDK_JAVA_OPTIONS", allowed
