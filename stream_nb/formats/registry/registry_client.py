"""The calls to Schema Registry. Any failure but "no such schema" means that it is away."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from stream_nb.config.schema_registry_config import SchemaRegistryConfig
from stream_nb.errors import ConfigError, RegistryAway, StreamNBError

SchemaId = int | UUID

_DEFAULTS = {"timeout": 3.0, "max.retries": 0}  # the service's loop does the retrying
_NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.")
_MAX_REFERENCES = 1_000
_NOT_FOUND, _REFUSED = 404, (409, 422)

for _name in ("httpx", "httpx2"):  # they log each request
    logging.getLogger(_name).setLevel(logging.WARNING)


class Registered(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str]  # by name, each after those that it uses


class RegistryClient:
    def __init__(self, config: SchemaRegistryConfig) -> None:
        given = {key: value.get_secret_value() for key, value in config.properties.items()}
        settings: dict[str, Any] = {**_DEFAULTS, **given, "url": config.url}
        if "bearer.auth.token" in given:
            settings.setdefault("bearer.auth.credentials.source", "STATIC_TOKEN")
        if "bearer.auth.credentials.source" in settings:  # only Confluent Cloud has clusters
            settings.setdefault("bearer.auth.logical.cluster", "")
        if given.get("basic.auth.credentials.source") == "USER_INFO":  # Java's clients need it
            del settings["basic.auth.credentials.source"]
        try:
            settings |= {key: float(given[key]) for key in given if key.startswith(_NUMBERS)}
            self._client = SchemaRegistryClient(settings)
        except (ValueError, TypeError, OSError) as error:
            raise ConfigError(f"schema_registry.properties: {error}") from None
        # As for the brokers: many a private authority has no key usage extension.
        self._client._rest_client.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._versions: dict[tuple[str, int], Any] = {}

    def close(self) -> None:
        self._client.close()

    def schema(self, schema_id: SchemaId) -> Registered | None:
        """None if the registry does not have it, or one of its references."""
        with _away_on_failure():
            try:
                if isinstance(schema_id, int):
                    found = self._client.get_schema(schema_id)
                else:
                    found = self._client.get_schema_by_guid(str(schema_id))
                references: dict[str, str] = {}
                if found.schema_type != "JSON":
                    self._add_references(found, references, set())
            except SchemaRegistryError as error:
                if error.http_status_code != _NOT_FOUND:
                    raise
                if (error.error_code or 0) // 100 != _NOT_FOUND:  # as a wrong URL is answered
                    if isinstance(schema_id, int):
                        raise
                    self._client.get_subjects(limit=1)  # or is it too old to know GUIDs?
                return None
        return Registered(found.schema_type or "AVRO", found.schema_str or "", references)

    def ids_under(self, prefixes: tuple[str, ...]) -> set[SchemaId]:
        """Of every version of the subjects that begin so, as far as we may list them."""
        found: set[SchemaId] = set()
        with _away_on_failure():
            try:
                for subject in self._client.get_subjects():
                    own = subject.startswith(prefixes)
                    for number in self._client.get_versions(subject) if own else ():
                        version = self._version(subject, number)
                        found |= {version.schema_id, UUID(version.guid) if version.guid else 0}
            except SchemaRegistryError as error:
                if error.http_status_code not in (403, _NOT_FOUND):
                    raise
        return found - {0}

    def register(self, subject: str, avro: str) -> int:
        """The schema's id. One that is there already needs no right to write."""
        schema = Schema(avro, "AVRO")
        with _away_on_failure():
            try:
                return int(self._client.lookup_schema(subject, schema).schema_id or 0)
            except SchemaRegistryError as error:
                if error.http_status_code != _NOT_FOUND:
                    raise
            try:
                return int(self._client.register_schema(subject, schema))
            except SchemaRegistryError as error:
                if error.http_status_code not in _REFUSED:
                    raise
        raise StreamNBError(
            f"Schema Registry refuses our schema under {subject}, which holds another one; "
            "choose another kafka.output_topic"
        )

    def _add_references(self, schema: Any, found: dict[str, str], begun: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name not in begun and len(begun) < _MAX_REFERENCES:
                begun.add(reference.name)
                used = self._version(reference.subject, reference.version).schema
                self._add_references(used, found, begun)
                found[reference.name] = used.schema_str

    def _version(self, subject: str, number: int) -> Any:
        if (subject, number) not in self._versions:
            version = self._client.get_version(subject, number, deleted=True)
            self._versions[subject, number] = version
        return self._versions[subject, number]


@contextmanager
def _away_on_failure() -> Iterator[None]:
    """What a server or a token's issuer answered is left out, since it may repeat a secret."""
    try:
        yield
    except SchemaRegistryError as error:
        status = error.http_status_code
        hint = {401: "properties", 403: "properties", _NOT_FOUND: "url"}.get(status)
        check = f"; check schema_registry.{hint}" if hint else ""
        raise RegistryAway(f"Schema Registry answers with status {status}{check}") from None
    except Exception as error:  # the client lets those of all its libraries through
        kind = type(error).__name__
        cause = f"{kind}: {error}" if kind.startswith("Connect") else kind
        raise RegistryAway(f"Schema Registry cannot be used: {cause}") from None
