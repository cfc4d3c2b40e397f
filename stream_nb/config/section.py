"""What every section of a config has in common."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _topic(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", value):
        raise ValueError("use up to 200 letters, digits, dots, hyphens and underscores")
    return value


Topic = Annotated[str, AfterValidator(_topic)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )
