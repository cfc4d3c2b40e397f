"""The section `events`."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from stream_nb.columns.dates import check_pattern
from stream_nb.columns.times import UNITS
from stream_nb.config.section import Section, Topic
from stream_nb.model.settings import lowered


def _field(value: str) -> str:
    if re.search(r'["\\\x00-\x1f]', value):
        raise ValueError("a field's name cannot hold a quote, a backslash or a control character")
    return value


def _time_format(value: str) -> str:
    if value.lower() in UNITS:
        return value.lower()
    advice = f"write one of {', '.join(UNITS)}, or a strftime pattern such as '%d/%m/%Y %H:%M'"
    if not re.fullmatch(r"[^\x00-\x1f]{1,100}", value) or "%" not in value:
        raise ValueError(advice)
    try:
        check_pattern(value)
    except ValueError as error:
        raise ValueError(f"the pattern {error}; {advice}") from None
    return value


FieldName = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_field)]


class TopicEvents(Section):
    """How the records of one topic are read."""

    label: FieldName | None = Field(
        default=None, description="The field that holds the class; optional with labels.when"
    )
    id: FieldName | None = Field(default=None, description="Default: the record's key")
    time: FieldName | None = Field(default=None, description="Default: the record's timestamp")
    time_format: Annotated[str, AfterValidator(_time_format)] | None = Field(
        default=None,
        description="s, ms, us, ns, days, excel or a strftime pattern, for ambiguous times",
    )
    weight: FieldName | None = Field(
        default=None, description="The field that holds the example's weight; default: 1"
    )
    envelope: Annotated[Literal["connect", "debezium"] | None, BeforeValidator(lowered)] = Field(
        default=None, description="What Kafka Connect or Debezium wraps around each row"
    )


class EventsConfig(TopicEvents):
    by_topic: dict[Topic, TopicEvents] = Field(
        default={}, description="For a topic, other values for the keys above"
    )

    @model_validator(mode="after")
    def _has_what_topics_rename(self) -> Self:
        for topic, own in self.by_topic.items():
            for key in ("id", "label", "weight"):
                if getattr(own, key) and not getattr(self, key):
                    raise ValueError(f"events.by_topic.{topic}.{key} needs events.{key}")
            if "weight" in own.model_fields_set and self.weight and not own.weight:
                raise ValueError(f"events.by_topic.{topic}.weight must name a field")
        return self

    def of(self, topic: str | None) -> TopicEvents:
        own = self.by_topic.get(topic or "")
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self
