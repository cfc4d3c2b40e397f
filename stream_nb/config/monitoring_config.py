"""The section `monitoring`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from stream_nb.config.events_config import FieldName
from stream_nb.config.section import Section
from stream_nb.model.settings import listed


class MonitoringConfig(Section):
    segments: Annotated[
        list[FieldName], BeforeValidator(listed, json_schema_input_type=str | list[str])
    ] = Field(default=[], max_length=10, description="Quality is reported for each of their values")
