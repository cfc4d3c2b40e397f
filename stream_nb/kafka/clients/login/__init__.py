"""Logging in with a token, from an OAuth server or from Amazon's signer.

The keys that say where tokens come from are read here. A client sees only SASL/OAUTHBEARER and a
`TokenSource`.
"""

import re
from functools import partial

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import ConfigError
from stream_nb.kafka.clients.login.token_source import TokenSource
from stream_nb.kafka.clients.properties import MSK, OAUTH, resolve

_OIDC_KEYS = re.compile(
    r"sasl\.oauthbearer\.(method|grant\.type|client\.(id|secret)|token\.endpoint\.url|scope"
    r"|extensions)|https\.ca\.(location|pem)"
)


def tokens_for(config: KafkaConfig, name: str) -> TokenSource | None:
    """Check the login's settings. No token is asked for yet."""
    given = resolve(config, name)
    if given.get("sasl.mechanism") == MSK:
        try:
            from stream_nb.kafka.clients.login.msk import MskSigner
        except ModuleNotFoundError:
            raise ConfigError(f"{MSK} needs Amazon's signer: pip install '.[msk]'") from None
        return TokenSource(MskSigner(config.bootstrap_servers).sign, {})
    if _uses_client_credentials(config, given):
        from stream_nb.kafka.clients.login import oidc

        oidc.check(given)
        fetch = partial(oidc.fetch, partial(resolve, config, name))
        return TokenSource(fetch, oidc.extensions(given))
    return None


def client_properties(config: KafkaConfig, name: str) -> dict[str, str]:
    """The properties that are left for the client's library."""
    given = resolve(config, name)
    if given.get("sasl.mechanism") != MSK and not _uses_client_credentials(config, given):
        return given
    rest = {key: value for key, value in given.items() if not _OIDC_KEYS.fullmatch(key)}
    return rest | {"sasl.mechanism": OAUTH}


def _uses_client_credentials(config: KafkaConfig, given: dict[str, str]) -> bool:
    """librdkafka has other ways to a token, such as signed assertions, which are left to it."""
    others = [key for key in given if "oauthbearer" in key and not _OIDC_KEYS.fullmatch(key)]
    grant = given.get("sasl.oauthbearer.grant.type", "client_credentials")
    if config.client == "librdkafka" and (others or grant != "client_credentials"):
        return False
    return given.get("sasl.mechanism") == OAUTH
