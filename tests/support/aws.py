"""Made-up AWS settings, and a check of MSK's tokens that uses nothing of Amazon's."""

import base64
import hashlib
import hmac
import os
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

KEY_ID, KEY = "AKIAMADEUP", "made-up/Pa55+key"
MSK_LOGIN = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "AWS_MSK_IAM"}


def isolate(monkeypatch, folder, **variables):
    """Nothing of this machine's is read, and no metadata address is asked."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(folder / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(folder / "credentials"))
    monkeypatch.setenv("BOTO_CONFIG", str(folder / "boto"))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def verified(token, region, key=KEY):
    """The token's query, after its signature was worked out again by Signature Version 4."""
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    assert url.netloc == f"kafka.{region}.amazonaws.com"
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    scope = [query["X-Amz-Date"][:8], region, "kafka-cluster", "aws4_request"]
    request = ["GET", "/", urlencode(sorted(query.items()), quote_via=quote)]
    request += [f"host:{url.netloc}", "", "host", hashlib.sha256(b"").hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", query["X-Amz-Date"], "/".join(scope), digest])
    signed = f"AWS4{key}".encode()
    for part in [*scope, text]:
        signed = hmac.digest(signed, part.encode(), "sha256")
    assert signature == signed.hex()
    assert query["Action"] == "kafka-cluster:Connect"
    return query
