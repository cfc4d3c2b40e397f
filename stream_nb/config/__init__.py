"""The settings of a service, with a module for each section."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from stream_nb.columns.batch import Fields
from stream_nb.columns.rows import Kind, Schema
from stream_nb.config.events_config import EventsConfig, FieldName
from stream_nb.config.http_config import HttpConfig
from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.config.labels_config import LabelsConfig
from stream_nb.config.model_config import ModelConfig
from stream_nb.config.output_config import OutputConfig
from stream_nb.config.section import Section, Topic
from stream_nb.model.settings import Settings, lowered

MAX_FEATURES = 2_000


class Config(Section):
    """The config of one stream-nb service."""

    name: Topic = Field(
        default="stream-nb",
        description="Consumer group, prefix of internal topics, label on metrics",
    )
    kafka: KafkaConfig = KafkaConfig()
    events: EventsConfig
    features: dict[FieldName, Annotated[Kind, BeforeValidator(lowered)]] = Field(
        min_length=1,
        max_length=MAX_FEATURES,
        description="The fields to read, each with its kind; a.b reaches into a nested object",
    )
    model: ModelConfig = ModelConfig()
    output: OutputConfig = OutputConfig()
    labels: LabelsConfig | None = Field(default=None, description="For labels that arrive later")
    http: HttpConfig = HttpConfig()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.events.label in self.features:
            raise ValueError(f"features.{self.events.label} is the label, so it is no feature")
        if self.labels:
            self.model.require_declared("labels.default", self.labels.default)
        self.model.settings(self.feature_schema, recurring=False)  # it must fit in memory
        own = self.own_topics
        if len({*own, *self.input_topics}) != len(own) + len(self.input_topics):
            raise ValueError(
                "kafka.input_topics and kafka.output_topic must differ from each other and "
                f"from {', '.join(own[1:])}"
            )
        return self

    @property
    def event_fields(self) -> Fields:
        return Fields(self.features, self.events.label, self.events.id, self.events.time)

    @property
    def feature_schema(self) -> Schema:
        return Schema(self.features)

    @property
    def model_settings(self) -> Settings:
        labels = self.labels
        recurring = bool(labels and labels.default and labels.min_gap_ms < labels.wait_ms)
        return self.model.settings(self.feature_schema, recurring)

    @property
    def input_topics(self) -> list[str]:
        return self.kafka.input_topics or [f"{self.name}-events"]

    @property
    def own_topics(self) -> list[str]:
        return [self.output_topic, self.rejected_topic, self.model_topic, self.waiting_topic]

    @property
    def output_topic(self) -> str:
        return self.kafka.output_topic or f"{self.name}-predictions"

    @property
    def rejected_topic(self) -> str:
        return f"{self.name}-rejected"

    @property
    def model_topic(self) -> str:
        return f"{self.name}-model"

    @property
    def waiting_topic(self) -> str:
        return f"{self.name}-waiting"
