"""The settings of a service, with a module for each section."""

from typing import Self

from pydantic import Field, model_validator

from stream_nb.columns.fields import Fields
from stream_nb.columns.filters import TREATED
from stream_nb.columns.rows import Schema
from stream_nb.columns.values import FALSE, TRUE, meaning
from stream_nb.config.durations import milliseconds
from stream_nb.config.events_config import EventsConfig, FieldName
from stream_nb.config.features_config import Feature, FeatureEntry, last_of
from stream_nb.config.http_config import HttpConfig
from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.config.labels_config import LabelsConfig
from stream_nb.config.model_config import ModelConfig
from stream_nb.config.monitoring_config import MonitoringConfig
from stream_nb.config.output_config import OutputConfig
from stream_nb.config.reading_fields import check_fields, source_kinds
from stream_nb.config.schema_registry_config import SchemaRegistryConfig
from stream_nb.config.score_config import ScoreConfig
from stream_nb.config.section import Section, Topic
from stream_nb.config.where import Where
from stream_nb.model.settings import Settings

MAX_FEATURES = 2_000


class Cluster(Section):
    """All that is needed to read a topic."""

    name: Topic = Field(
        default="stream-nb",
        description="Consumer group, prefix of internal topics, label on metrics",
    )
    kafka: KafkaConfig = KafkaConfig()
    schema_registry: SchemaRegistryConfig | None = Field(
        default=None, description="For topics in Avro, Protobuf or JSON Schema"
    )


class Config(Cluster):
    """The config of one stream-nb service."""

    events: EventsConfig = EventsConfig()
    features: dict[FieldName, FeatureEntry] = Field(
        min_length=1,
        max_length=MAX_FEATURES,
        description="Each is a field's kind, or an aggregate; a.b reaches into a nested object",
    )
    score: ScoreConfig | None = Field(default=None, description="When customers are scored")
    model: ModelConfig = ModelConfig()
    output: OutputConfig = OutputConfig()
    labels: LabelsConfig | None = Field(default=None, description="For labels that arrive later")
    monitoring: MonitoringConfig = MonitoringConfig()
    http: HttpConfig = HttpConfig()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        labels = self.labels
        if not (self.events.label or (labels and labels.when)):
            raise ValueError("events.label: this key is required, unless labels.when is set")
        if labels:
            self.model.require_declared("labels.default", labels.default)
            for name in labels.when:
                self.model.require_declared("labels.when", name)
            named = set(map(meaning, [*self.model.classes, *labels.when, labels.default or FALSE]))
            if labels.treated and not self.model.positive_class and named - {TRUE, FALSE}:
                raise ValueError("labels.treated needs model.positive_class, the class to prevent")
        check_fields(self.event_fields)
        for topic in self.events.by_topic:
            if topic not in self.input_topics:
                raise ValueError(f"events.by_topic.{topic}: it is not in kafka.input_topics")
            check_fields(fields := self.fields_of(topic))
            if len(fields.features) != len(self.event_fields.features):
                raise ValueError(f"events.by_topic.{topic}.weight: only one weight is a feature")
        if self.output.format == "avro" and not self.schema_registry:
            raise ValueError("output.format: avro needs schema_registry.url")
        declared = set(map(meaning, self.model.classes))
        if self.explained_class and declared and meaning(self.explained_class) not in declared:
            raise ValueError("output.reasons_for: positive needs model.positive_class")
        self.model.settings(self.feature_schema, recurring=False)  # it must fit in memory
        own = self.own_topics
        if len({*own, *self.input_topics}) != len(own) + len(self.input_topics):
            raise ValueError(
                "kafka.input_topics and kafka.output_topic must differ from each other and "
                f"from {', '.join(own[1:])}"
            )
        return self

    @property
    def running_features(self) -> dict[str, Feature]:
        """With `score`, a plain feature is the last value of its field."""
        return {
            name: feature if feature.aggregate else last_of(name, feature.kind)
            for name, feature in self.features.items()
            if feature.aggregate or self.score
        }

    @property
    def every_ms(self) -> int:
        """0 without a schedule."""
        return milliseconds(self.score.every if self.score else None)

    @property
    def filters(self) -> dict[str, Where]:
        """By key. Those of `labels.when` come first."""
        found: dict[str, Where | None] = {}
        if labels := self.labels:
            found |= {f"labels.when.{name}": where for name, where in labels.when.items()}
            found[TREATED] = labels.treated
        if score := self.score:
            found |= {f"score.{key}": getattr(score, key) for key in ("when", "stop", "resume")}
        found |= {f"features.{name}.where": f.where or None for name, f in self.features.items()}
        return {key: where for key, where in found.items() if where is not None}

    @property
    def reported_fields(self) -> list[str]:
        """The features or fields whose values go with a score. Those to publish come first."""
        return list(dict.fromkeys([*self.output.include, *self.monitoring.segments]))

    @property
    def copied_fields(self) -> dict[str, str]:
        """For each of those that is not computed, the field that it copies."""
        features = {name: self.features.get(name) for name in self.reported_fields}
        return {
            name: (feature and feature.field) or name
            for name, feature in features.items()
            if not (feature and feature.aggregate and feature.kind == "numeric")
        }

    @property
    def event_fields(self) -> Fields:
        return self.fields_of(None)

    def fields_of(self, topic: str | None) -> Fields:
        events, activity = self.events.of(topic), bool(self.running_features)
        kinds = source_kinds(self.features, events.label)
        if activity and events.weight:
            kinds.setdefault(events.weight, "numeric")
        return Fields(
            kinds,
            events.label,
            events.id,
            events.time,
            events.weight,
            self.filters,
            len(self.labels.when) if self.labels else 0,
            tuple(dict.fromkeys(self.copied_fields.values())),
            activity,
            events.time_format,
            events.envelope,
            tuple(self.model.classes),
        )

    @property
    def target(self) -> str:
        """What the model predicts, as its log records it."""
        return self.events.label or "labels.when"

    @property
    def positive_class(self) -> str:
        """The class for which a campaign acts."""
        return self.model.positive_class or TRUE

    @property
    def explained_class(self) -> str | None:
        """The class that reasons speak for, unless it is the predicted one."""
        return self.positive_class if self.output.reasons_for == "positive" else None

    @property
    def churn_is_silence(self) -> bool:
        """Whether labels are everyday events, whose absence is what the model predicts."""
        labels = self.labels
        if not labels or not labels.when or self.events.label:
            return False
        is_positive = meaning(labels.default or "") == meaning(self.positive_class)
        return is_positive or {} in labels.when.values()

    @property
    def feature_schema(self) -> Schema:
        return Schema({name: feature.kind for name, feature in self.features.items()})

    @property
    def model_settings(self) -> Settings:
        labels = self.labels
        recurring = bool(labels and labels.default and labels.min_gap_ms < labels.wait_ms)
        settings = self.model.settings(self.feature_schema, recurring)
        return settings.model_copy(update={"growing": bool(labels and self.running_features)})

    @property
    def input_topics(self) -> list[str]:
        return self.kafka.input_topics or [f"{self.name}-events"]

    @property
    def own_topics(self) -> list[str]:
        own = [*self.output_topics, self.rejected_topic, self.model_topic, self.waiting_topic]
        own += [self.features_topic] * bool(self.running_features)
        return own + [self.history_topic] * bool(self.model.history)

    @property
    def output_topics(self) -> list[str]:
        optional = self.output.latest_topic, self.output.outcomes_topic
        return [self.output_topic, *filter(None, optional)]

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
    def history_topic(self) -> str:
        return f"{self.name}-history"

    @property
    def waiting_topic(self) -> str:
        return f"{self.name}-waiting"

    @property
    def features_topic(self) -> str:
        return f"{self.name}-features"
