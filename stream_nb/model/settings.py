"""What a user chooses about a model, as opposed to what it learns.

A config, the Python class and a snapshot are all checked by these declarations.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from stream_nb.columns.values import MAX_CLASS_LENGTH, Scalar, spell

Mode = Literal["adaptive", "textbook"]


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _spelled(value: Any) -> Any:
    return spell(value) if isinstance(value, str | int | float) else value


_SPELLED = BeforeValidator(_spelled, json_schema_input_type=Scalar)
_Limit = Annotated[int, Field(ge=1, lt=2**63)]
ClassName = Annotated[str, Field(min_length=1, max_length=MAX_CLASS_LENGTH), _SPELLED]


class Hyperparameters(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mode: Annotated[Mode, BeforeValidator(lowered)] = Field(
        default="adaptive", description="textbook is plain Naive Bayes"
    )
    alpha: float = Field(default=1.0, ge=0, description="textbook: added to every count")
    var_smoothing: float = Field(
        default=1e-9, ge=0, description="textbook: share of the largest variance added"
    )
    priors: dict[Annotated[str, _SPELLED], Annotated[float, Field(ge=0)]] | None = Field(
        default=None, description="textbook: each class's prior; default: learned"
    )
    classes: Annotated[list[ClassName], BeforeValidator(listed)] = Field(
        default=[], description="If given, any other label is rejected"
    )
    positive_class: ClassName | None = Field(
        default=None, description="Of two classes, the one predicted when it reaches `threshold`"
    )
    threshold: float = Field(default=0.5, ge=0, le=1)
    max_classes: _Limit = 100
    max_categories: _Limit = 10_000
    max_words: _Limit = 100_000
    max_megabytes: _Limit | None = None


class Settings(Hyperparameters):
    recurring: bool = False  # adaptive: the same subjects come as examples again and again
    growing: bool = False  # adaptive: numbers may have outgrown all that were learned


DEFAULTS = Settings()
