"""Tokens for Amazon MSK: a request to connect, signed with IAM credentials by Amazon's signer."""

import logging
import os
import re
import time
from typing import Any

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider  # type: ignore[import-untyped]
from botocore import credentials, exceptions  # type: ignore[import-untyped]
from botocore.session import Session  # type: ignore[import-untyped]

from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.kafka.clients.login.token_source import BearerToken

# As in b-1.orders.a1b2c3.c2.kafka.eu-west-1.amazonaws.com, or with kafka-serverless
_REGION = re.compile(r"\.kafka[a-z-]*\.([a-z]+(?:-[a-z]+)+-\d+)\.")

logging.getLogger("botocore").propagate = False  # it logs what a credential process printed


class MskSigner(credentials.CredentialProvider):  # type: ignore[misc]
    def __init__(self, bootstrap_servers: str) -> None:
        super().__init__()
        self._region = _region(bootstrap_servers)
        self._credentials: Any = None

    def sign(self) -> BearerToken:
        try:
            token, expiry = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(
                self._region, self
            )
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise StreamNBError(f"cannot get AWS credentials: {_cause(error)}") from None
        return BearerToken(token, expiry / 1000 - time.time())

    def load(self) -> Any:
        """Credentials that refresh themselves are kept, and others are read again.

        A new session would assume its role under a new name, and a broker refuses a connection
        whose principal changes when it logs in again.
        """
        if not isinstance(self._credentials, credentials.RefreshableCredentials):
            session = Session()
            if not session.get_config_variable("region"):
                session.set_config_variable("region", self._region)  # for assuming a role
            self._credentials = session.get_credentials()
        if self._credentials is None:
            raise StreamNBError(
                "no AWS credentials were found. Give this machine or pod an IAM role, "
                "or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return self._credentials.get_frozen_credentials()


def _region(bootstrap_servers: str) -> str:
    """The brokers' own comes first: the settings say where we run, which may be elsewhere."""
    if named := _REGION.search(bootstrap_servers.lower()):
        return named[1]
    try:
        region = os.environ.get("AWS_REGION") or Session().get_config_variable("region")
    except exceptions.BotoCoreError as error:
        raise ConfigError(f"cannot read AWS's settings: {_cause(error)}") from None
    if not region:
        raise ConfigError(
            "AWS_MSK_IAM needs the cluster's region, and kafka.bootstrap_servers does not show it. "
            "Set AWS_REGION"
        )
    return str(region)


def _cause(error: Any) -> str:
    """Leaves out what a server or a credential process said, which may hold a secret."""
    if isinstance(error, exceptions.ClientError):
        return f"{error.operation_name} failed with {error.response.get('Error', {}).get('Code')}"
    if isinstance(error, exceptions.CredentialRetrievalError):
        return f"the provider {error.kwargs['provider']} failed"
    return str(error)
