"""The slow path: a record that the strict decoder refused is coerced, or its fault is worded."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    PlainValidator,
    ValidationError,
    create_model,
)
from pydantic_core import PydanticCustomError

from stream_nb.config import Config
from stream_nb.events.batch import Reason, Refusal
from stream_nb.events.limits import MAX_ID_LENGTH
from stream_nb.model.names import spell

MISSING_WORDS = frozenset({"", "?", "na", "nan", "null"})  # in a numeric or binary field

_NOUNS = {list: "a list", dict: "an object", bool: "true or false", str: "text"}


def _fault(problem: str) -> Exception:
    """pydantic would keep a ValueError, whose traceback holds the whole batch in a cycle."""
    return PydanticCustomError("fault", problem)


def _scalar(value: Any) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, list | dict):
        raise _fault(f"is {_NOUNS[type(value)]}, not a single value")
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value):
            return None
        raise _fault("is infinite")
    return str(value) if isinstance(value, int) and value.bit_length() > 63 else value


def _number(value: Any) -> float | None:
    if value is None or type(value) is float:
        return value
    if isinstance(value, str) and value.strip().lower() in MISSING_WORDS:
        return None
    try:
        if not isinstance(value, bool) and "_" not in str(value):  # Python reads 1_0 as 10
            return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        pass
    raise _fault(f"is {_NOUNS[type(value)]}, not a number")


def _text(value: Any) -> str | None:
    value = _scalar(value)
    return value if value is None or isinstance(value, str) else spell(value)


def _id(value: Any) -> Any:
    if isinstance(value, bool):
        raise _fault("is true or false")
    if isinstance(value, str) and len(value) > MAX_ID_LENGTH:
        raise _fault(f"is over {MAX_ID_LENGTH:,} characters long")
    return None if value == "" else _scalar(value)


_COERCE = {"numeric": _number, "categorical": _scalar, "binary": _scalar, "text": _text}


class LenientReader:
    def __init__(self, config: Config, attributes: dict[str, str]) -> None:
        """`attributes` names the result's key for each field of the config."""
        events = config.events
        roles: dict[str | None, tuple[Callable[[Any], Any], Reason]] = {
            events.id: (_id, "bad_id"),
            events.time: (_id, "bad_time"),
            events.label: (_scalar, "bad_label"),
        }
        roles |= {path: (_COERCE[kind], "bad_feature") for path, kind in config.features.items()}
        self._reasons = {path: roles[path][1] for path in attributes}
        fields: dict[str, Any] = {
            attribute: (
                Annotated[Any, PlainValidator(roles[path][0])],
                Field(None, validation_alias=AliasChoices(AliasPath(*path.split(".")), path)),
            )
            for path, attribute in attributes.items()
        }
        self._model: type[BaseModel] = create_model("Event", **fields)

    def read(self, value: bytes) -> dict[str, Any] | Refusal:
        try:
            return vars(self._model.model_validate_json(value.removeprefix(b"\xef\xbb\xbf")))
        except ValidationError as error:
            problem = error.errors(include_url=False, include_input=False)[0]
        if problem["type"] == "json_invalid":
            return Refusal("invalid_json", f"the event is not JSON: {problem['ctx']['error']}")
        if not problem["loc"]:
            return Refusal("not_an_object", "the event is JSON, but not an object")
        path = ".".join(map(str, problem["loc"]))
        return Refusal(self._reasons[path], f"{path} {problem['msg']}")
