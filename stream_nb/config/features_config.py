"""One entry of `features`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from stream_nb.columns.rows import Kind
from stream_nb.config.durations import Span
from stream_nb.config.events_config import FieldName
from stream_nb.config.section import Section
from stream_nb.config.where import Where
from stream_nb.model.settings import lowered

Aggregate = Literal["count", "sum", "mean", "std", "last", "since_last", "since_first"]

_READ_A_FIELD = ("sum", "mean", "std", "last")
_DECAY = ("count", "sum", "mean", "std")


class Feature(BaseModel):
    """A field of the event, or with `aggregate` a running feature of its customer."""

    model_config = Section.model_config

    kind: Annotated[Kind, BeforeValidator(lowered)] = Field(
        default="numeric", description="Only `last` can be other than numeric"
    )
    aggregate: Annotated[Aggregate, BeforeValidator(lowered)] | None = None
    field: FieldName | None = Field(default=None, description="For sum, mean, std and last")
    where: Where = Field(default={}, description="The events that count; default: all")
    half_life: Span | None = Field(
        default=None, description="For count, sum, mean and std: an event this old weighs half"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        aggregate, given = self.aggregate, self.model_fields_set
        if aggregate is None:
            if given != {"kind"}:
                raise ValueError(f"needs an aggregate: {', '.join(get_args(Aggregate))}")
        elif (aggregate in _READ_A_FIELD) != (self.field is not None):
            raise ValueError(f"{aggregate} {'takes no' if self.field else 'needs a'} field")
        elif self.half_life and aggregate not in _DECAY:
            raise ValueError(f"{aggregate} takes no half_life")
        elif aggregate == "last" and "kind" not in given:
            raise ValueError(f"last needs the field's kind: {', '.join(get_args(Kind))}")
        elif aggregate != "last" and self.kind != "numeric":
            raise ValueError(f"{aggregate} is numeric; only last takes another kind")
        return self


def last_of(field: str, kind: Kind = "numeric") -> Feature:
    return Feature(aggregate="last", field=field, kind=kind)


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict | Feature):
        return value
    if lowered(value) not in get_args(Kind):
        raise ValueError("write numeric, categorical, binary or text, or {aggregate: ...}")
    return {"kind": value}


FeatureEntry = Annotated[
    Feature, BeforeValidator(_spelled_out, json_schema_input_type=Kind | Feature)
]
