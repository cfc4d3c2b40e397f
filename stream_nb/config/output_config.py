"""The section `output`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from stream_nb.config.durations import Moment
from stream_nb.config.events_config import FieldName
from stream_nb.config.section import Section
from stream_nb.model.settings import listed, lowered


class OutputConfig(Section):
    format: Annotated[Literal["json", "avro"], BeforeValidator(lowered)] = Field(
        default="json", description="Avro needs schema_registry.url"
    )
    reasons: int = Field(default=0, ge=0, le=100, description="Features to name in each prediction")
    include: Annotated[
        list[FieldName], BeforeValidator(listed, json_schema_input_type=str | list[str])
    ] = Field(default=[], max_length=2_000, description="Features or fields to copy into `fields`")
    since: Moment | None = Field(
        default=None, description="Earlier scores are learned from, but not published"
    )
