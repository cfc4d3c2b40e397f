"""The section `labels`."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from stream_nb.config.section import Section
from stream_nb.model.settings import ClassName

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(ms|[smhdw])|0", str(value).strip())
    if not match:
        raise ValueError("write a number and a unit (ms, s, m, h, d or w), as in 30d")
    return timedelta(seconds=min(float(match[1] or 0) * _UNITS[match[2] or "s"], 1e12))


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration, json_schema_input_type=str),
    Field(le=timedelta(days=3_650)),
]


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
