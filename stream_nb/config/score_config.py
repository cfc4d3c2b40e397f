"""The section `score`."""

from typing import Self

from pydantic import Field, model_validator

from stream_nb.config.durations import Span
from stream_nb.config.section import Section
from stream_nb.config.where import Where


class ScoreConfig(Section):
    """When a customer is scored. With neither `every` nor `when`, after each of their events."""

    every: Span | None = Field(default=None, description="Each customer is scored this often")
    when: Where | None = Field(default=None, description="And at once after such an event")
    stop: Where | None = Field(default=None, description="No more scores after such an event")
    resume: Where | None = Field(default=None, description="Until such an event")
    forget_after: Span | None = Field(
        default=None, description="Of silence; the customer is then deleted. Default: never"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.resume is not None and self.stop is None:
            raise ValueError("score.resume needs score.stop")
        if self.stop == {}:
            raise ValueError("score.stop matches every event, so nobody would be scored")
        if self.every and self.forget_after and self.forget_after < self.every:
            raise ValueError("score.forget_after must be at least score.every")
        return self
