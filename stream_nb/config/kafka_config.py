"""The section `kafka`."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from stream_nb.columns.values import Scalar, spell
from stream_nb.config.durations import parse_moment
from stream_nb.config.section import Section, Topic
from stream_nb.model.settings import listed, lowered


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _as_text(value: Any) -> Any:
    return spell(value) if isinstance(value, int | float) else value


def parse_start(value: Any) -> Any:
    if lowered(value) in ("earliest", "latest"):
        return lowered(value)
    return parse_moment(value, "earliest, latest or ")


def _addresses(value: str) -> str:
    parts = [part.strip() for part in value.split(",")]
    if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", part) for part in parts):
        raise ValueError("write HOST:PORT, or several with commas between them")
    return ",".join(parts)


Property = Annotated[SecretStr, BeforeValidator(_as_text, json_schema_input_type=Scalar)]


class KafkaConfig(Section):
    bootstrap_servers: Annotated[
        str,
        AfterValidator(_addresses),
        BeforeValidator(_joined, json_schema_input_type=str | list[str]),
    ] = Field(default="localhost:9092", description="HOST:PORT of one or more brokers")
    client: Annotated[Literal["kafka-python", "librdkafka"], BeforeValidator(lowered)] = Field(
        default="kafka-python", description="librdkafka is faster"
    )
    input_topics: Annotated[
        list[Topic], BeforeValidator(listed, json_schema_input_type=str | list[str])
    ] = Field(default=[], description="Topics of events and labels; default: <name>-events")
    output_topic: Topic | None = Field(default=None, description="Default: <name>-predictions")
    start: Annotated[Literal["earliest", "latest"] | datetime, BeforeValidator(parse_start)] = (
        Field(
            default="earliest", description="Where a new group begins: earliest, latest or a time"
        )
    )
    instance_id: Topic | None = Field(
        default=None, description="A name for this replica alone, which it keeps across restarts"
    )
    replication_factor: int | None = Field(
        default=None,
        ge=1,
        le=32_767,
        description="Of the topics that are created; default: the input's, or the broker's if more",
    )
    properties: dict[str, Property] = Field(
        default={}, description="Client settings such as security.protocol, sasl.* and ssl.*"
    )
