"""A filter on events, as a config writes it."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from stream_nb.columns.values import Scalar, spell
from stream_nb.config.events_config import FieldName


def _as_list(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    if not values or not all(isinstance(each, Scalar) and spell(each) for each in values):
        raise ValueError("write a value, or a list of values, as in {type: [login, payment]}")
    return list(map(spell, values))


def _as_mapping(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError("write fields and their values, as in {type: login}; {} is every event")
    return value


_Values = Annotated[
    list[str],
    BeforeValidator(_as_list, json_schema_input_type=Scalar | list[Scalar]),
    Field(max_length=1_000),
]
Where = Annotated[dict[FieldName, _Values], BeforeValidator(_as_mapping)]
