"""The section `labels`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from stream_nb.columns.values import meaning
from stream_nb.config.durations import Duration, Span, milliseconds
from stream_nb.config.section import Section
from stream_nb.config.where import Where
from stream_nb.model.settings import ClassName


class LabelsConfig(Section):
    wait: Span = Field(description="How long a prediction waits for its label, as in 30d")
    default: ClassName | None = Field(
        default=None, description="The class of a prediction that got no label within `wait`"
    )
    when: dict[ClassName, Where] = Field(
        default={}, description="By class: an event that matches is a label of that class"
    )
    treated: Where | None = Field(
        default=None, description="The events of a campaign, which change a customer's outcome"
    )
    holdout: float = Field(
        default=0, ge=0, lt=1, description="The share of customers for a campaign to leave alone"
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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(map(meaning, self.when))) < len(self.when):
            raise ValueError("labels.when names a class twice; true, yes and 1 are one class")
        if {} in list(self.when.values())[:-1]:
            raise ValueError("labels.when: the first match counts, so {} must come last")
        if self.treated == {}:
            raise ValueError("labels.treated matches every event, so nothing would be learned")
        return self

    @property
    def wait_ms(self) -> int:
        return milliseconds(self.wait)

    @property
    def grace_ms(self) -> int:
        return milliseconds(self.wait / 10 if self.grace is None else self.grace)

    @property
    def min_gap_ms(self) -> int:
        return milliseconds(self.wait / 30 if self.min_gap is None else self.min_gap)
