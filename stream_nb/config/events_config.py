"""The section `events`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from stream_nb.config.section import Section


def _field(value: str) -> str:
    if re.search(r'["\\\x00-\x1f]', value):
        raise ValueError("a field's name cannot hold a quote, a backslash or a control character")
    return value


FieldName = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_field)]


class EventsConfig(Section):
    label: FieldName | None = Field(
        default=None, description="The field that holds the class; optional with labels.when"
    )
    id: FieldName | None = Field(default=None, description="Default: the record's key")
    time: FieldName | None = Field(default=None, description="Default: the record's timestamp")
    weight: FieldName | None = Field(
        default=None, description="The field that holds the example's weight; default: 1"
    )
