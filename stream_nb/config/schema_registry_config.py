"""The section `schema_registry`."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from stream_nb.config.kafka_config import Property
from stream_nb.config.section import Section


def _urls(value: str) -> str:
    for url in map(urlsplit, map(str.strip, value.split(","))):
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("write http://HOST:PORT or https://..., or several with commas")
        if url.username or url.password:
            raise ValueError("give the login as schema_registry.properties: basic.auth.user.info")
    return value


class SchemaRegistryConfig(Section):
    url: Annotated[str, AfterValidator(_urls)] = Field(
        description="Records framed for it are read as Avro, Protobuf or JSON"
    )
    properties: dict[str, Property] = Field(
        default={}, description="Client settings such as basic.auth.user.info and ssl.ca.location"
    )
