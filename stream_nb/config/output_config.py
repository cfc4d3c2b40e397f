"""The section `output`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from stream_nb.config.durations import Moment
from stream_nb.config.events_config import FieldName
from stream_nb.config.section import Section, Topic
from stream_nb.model.settings import listed, lowered


class OutputConfig(Section):
    format: Annotated[Literal["json", "avro"], BeforeValidator(lowered)] = Field(
        default="json", description="Avro needs schema_registry.url"
    )
    reasons: int = Field(default=0, ge=0, le=100, description="Features to name in each prediction")
    reasons_for: Annotated[Literal["predicted", "positive"], BeforeValidator(lowered)] = Field(
        default="predicted", description="The class that a reason above 0 speaks for"
    )
    include: Annotated[
        list[FieldName], BeforeValidator(listed, json_schema_input_type=str | list[str])
    ] = Field(default=[], max_length=2_000, description="Features or fields to copy into `fields`")
    since: Moment | None = Field(
        default=None, description="Earlier scores are learned from, but not published"
    )
    latest_topic: Topic | None = Field(
        default=None, description="A compacted topic for each id's newest score, which top reads"
    )
    outcomes_topic: Topic | None = Field(
        default=None, description="A topic for each prediction that has met its label"
    )
    shared: bool = Field(
        default=False, description="true allows topics that another name has written to"
    )
