"""The section `output`."""

from pydantic import Field

from stream_nb.config.section import Section


class OutputConfig(Section):
    reasons: int = Field(default=0, ge=0, le=100, description="Features to name in each prediction")
