"""The settings of a service: every key, its range and its default."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from stream_nb.model.names import MAX_CLASS_LENGTH, Scalar, fold, spell
from stream_nb.model.rows import Kind, Schema
from stream_nb.model.settings import Mode, Settings

MAX_FEATURES = 2_000

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(ms|[smhdw])|0", str(value).strip())
    if not match:
        raise ValueError("write a number and a unit (ms, s, m, h, d or w), as in 30d")
    return timedelta(seconds=min(float(match[1] or 0) * _UNITS[match[2] or "s"], 1e12))


def _listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _spelled(value: Any) -> Any:
    return spell(value) if isinstance(value, str | int | float) else value


def _as_text(value: Any) -> Any:
    return spell(value) if isinstance(value, int | float) else value


def _start(value: Any) -> Any:
    if _lowered(value) in ("earliest", "latest"):
        return _lowered(value)
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write earliest, latest or a time such as 2027-01-31T00:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _addresses(value: str) -> str:
    parts = [part.strip() for part in value.split(",")]
    if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", part) for part in parts):
        raise ValueError("write HOST:PORT, or several with commas between them")
    return ",".join(parts)


def _field(value: str) -> str:
    if re.search(r'["\\\x00-\x1f]', value):
        raise ValueError("a field's name cannot hold a quote, a backslash or a control character")
    return value


def _topic(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", value):
        raise ValueError("use up to 200 letters, digits, dots, hyphens and underscores")
    return value


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration, json_schema_input_type=str),
    Field(le=timedelta(days=3_650)),
]
ClassName = Annotated[
    str,
    Field(min_length=1, max_length=MAX_CLASS_LENGTH),
    BeforeValidator(_spelled, json_schema_input_type=Scalar),
]
FieldName = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_field)]
Property = Annotated[SecretStr, BeforeValidator(_as_text, json_schema_input_type=Scalar)]
Topic = Annotated[str, AfterValidator(_topic)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )


class KafkaConfig(Section):
    bootstrap_servers: Annotated[
        str,
        AfterValidator(_addresses),
        BeforeValidator(_joined, json_schema_input_type=str | list[str]),
    ] = Field(default="localhost:9092", description="HOST:PORT of one or more brokers")
    client: Annotated[Literal["kafka-python", "librdkafka"], BeforeValidator(_lowered)] = Field(
        default="kafka-python", description="librdkafka is faster"
    )
    input_topics: Annotated[
        list[Topic], BeforeValidator(_listed, json_schema_input_type=str | list[str])
    ] = Field(default=[], description="Topics of events and labels; default: <name>-events")
    output_topic: Topic | None = Field(default=None, description="Default: <name>-predictions")
    start: Annotated[Literal["earliest", "latest"] | datetime, BeforeValidator(_start)] = Field(
        default="earliest", description="Where a new group begins: earliest, latest or a time"
    )
    properties: dict[str, Property] = Field(
        default={}, description="Client settings such as security.protocol, sasl.* and ssl.*"
    )


class EventsConfig(Section):
    label: FieldName = Field(description="The field that holds the class")
    id: FieldName | None = Field(default=None, description="Default: the record's key")
    time: FieldName | None = Field(default=None, description="Default: the record's timestamp")


class ModelConfig(Section):
    mode: Annotated[Mode, BeforeValidator(_lowered)] = Field(
        default=Settings.mode, description="textbook is plain Naive Bayes"
    )
    classes: Annotated[list[ClassName], BeforeValidator(_listed)] = Field(
        default=[], description="If given, any other label is rejected"
    )
    positive_class: ClassName | None = Field(
        default=None, description="Of two classes, the one predicted when it reaches `threshold`"
    )
    threshold: float = Field(default=Settings.threshold, ge=0, le=1)
    max_classes: int = Field(default=Settings.max_classes, ge=2, le=1_000)
    max_categories: int = Field(
        default=Settings.max_categories, ge=16, le=10_000_000, description="Kept for each feature"
    )
    max_words: int = Field(
        default=Settings.max_words, ge=16, le=10_000_000, description="Kept for each text feature"
    )
    learn: bool = Field(
        default=True, description="false freezes the model; labels are still evaluated"
    )
    alpha: float = Field(default=Settings.alpha, ge=0, description="textbook: added to every count")
    var_smoothing: float = Field(
        default=Settings.var_smoothing,
        ge=0,
        description="textbook: share of the largest variance added",
    )
    priors: dict[ClassName, Annotated[float, Field(gt=0)]] | None = Field(
        default=None, description="textbook: each class's prior; default: learned"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({fold(name) for name in self.classes}) != len(self.classes):
            raise ValueError("model.classes names a class twice")
        if self.classes and not 2 <= len(self.classes) <= self.max_classes:
            raise ValueError("model.classes needs between 2 and model.max_classes names")
        if self.positive_class is not None and len(self.classes) > 2:
            raise ValueError("model.positive_class works with two classes only")
        if self.threshold != Settings.threshold and self.positive_class is None:
            raise ValueError("model.threshold needs model.positive_class")
        self.require_declared("model.positive_class", self.positive_class)
        for key in ("alpha", "var_smoothing", "priors"):
            if self.mode != "textbook" and getattr(self, key) != getattr(Settings, key):
                raise ValueError(f"model.{key} applies only with model.mode: textbook")
        if self.priors is not None and abs(sum(self.priors.values()) - 1) > 1e-6:
            raise ValueError("model.priors must add up to 1")
        for name in self.priors or ():
            self.require_declared("model.priors", name)
        return self

    def require_declared(self, key: str, name: str | None) -> None:
        if name is not None and self.classes and fold(name) not in map(fold, self.classes):
            raise ValueError(f"{key} names {name!r}, which is not in model.classes")


class OutputConfig(Section):
    reasons: int = Field(default=0, ge=0, le=100, description="Features to name in each prediction")


class LabelsConfig(Section):
    wait: Annotated[Duration, Field(gt=timedelta(0))] = Field(
        description="How long a prediction waits for its label, as in 30d"
    )
    default: ClassName | None = Field(
        default=None, description="The class of a prediction that got no label within `wait`"
    )
    grace: Duration | None = Field(
        default=None, description="How late a label may be delivered; default: wait / 10"
    )
    min_gap: Duration | None = Field(
        default=None, description="An id yields at most one example this often; default: wait / 30"
    )
    directory: Path | None = Field(
        default=None,
        description="Scratch space for waiting predictions; default: the system's temp folder",
    )

    @property
    def wait_ms(self) -> int:
        return _ms(self.wait)

    @property
    def grace_ms(self) -> int:
        return _ms(self.wait / 10 if self.grace is None else self.grace)

    @property
    def min_gap_ms(self) -> int:
        return _ms(self.wait / 30 if self.min_gap is None else self.min_gap)


def _ms(span: timedelta) -> int:
    return span // timedelta(milliseconds=1)


class HttpConfig(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=9108, ge=0, le=65_535, description="0 picks a free port")
    status_page: bool | None = Field(
        default=None, description="Default: on for a loopback host only"
    )


class Config(Section):
    """The config of one stream-nb service."""

    name: Topic = Field(
        default="stream-nb",
        description="Consumer group, prefix of internal topics, label on metrics",
    )
    kafka: KafkaConfig = KafkaConfig()
    events: EventsConfig
    features: dict[FieldName, Annotated[Kind, BeforeValidator(_lowered)]] = Field(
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
        own = self.own_topics
        if len({*own, *self.input_topics}) != len(own) + len(self.input_topics):
            raise ValueError(
                "kafka.input_topics and kafka.output_topic must differ from each other and "
                f"from {', '.join(own[1:])}"
            )
        return self

    @property
    def feature_schema(self) -> Schema:
        return Schema(self.features)

    @property
    def model_settings(self) -> Settings:
        labels = self.labels
        return Settings(
            **self.model.model_dump(exclude={"learn", "classes"}),
            classes=tuple(self.model.classes),
            recurring=bool(labels and labels.default and labels.min_gap_ms < labels.wait_ms),
        )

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
