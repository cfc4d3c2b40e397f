"""The section `model`."""

from typing import Self

from pydantic import Field, model_validator

from stream_nb.columns.values import meaning
from stream_nb.config.section import Section
from stream_nb.model.settings import DEFAULTS, Hyperparameters


class ModelConfig(Section, Hyperparameters):
    """A service narrows the model's limits, since its monitor and its log grow with them too."""

    max_classes: int = Field(default=DEFAULTS.max_classes, ge=2, le=1_000)
    max_categories: int = Field(
        default=DEFAULTS.max_categories, ge=16, le=10_000_000, description="Kept for each feature"
    )
    max_words: int = Field(
        default=DEFAULTS.max_words, ge=16, le=10_000_000, description="Kept for each text feature"
    )
    learn: bool = Field(
        default=True, description="false freezes the model; labels are still evaluated"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(map(meaning, self.classes))) != len(self.classes):
            raise ValueError("model.classes names a class twice; true, yes and 1 are one class")
        if self.classes and not 2 <= len(self.classes) <= self.max_classes:
            raise ValueError("model.classes needs between 2 and model.max_classes names")
        if self.positive_class is not None and len(self.classes) > 2:
            raise ValueError("model.positive_class works with two classes only")
        if self.threshold != DEFAULTS.threshold and self.positive_class is None:
            raise ValueError("model.threshold needs model.positive_class")
        self.require_declared("model.positive_class", self.positive_class)
        for key in ("alpha", "var_smoothing", "priors"):
            if self.mode != "textbook" and getattr(self, key) != getattr(DEFAULTS, key):
                raise ValueError(f"model.{key} applies only with model.mode: textbook")
        priors = self.priors
        if priors is not None and (abs(sum(priors.values()) - 1) > 1e-6 or 0 in priors.values()):
            raise ValueError("model.priors must add up to 1, and none may be 0")
        for name in self.priors or ():
            self.require_declared("model.priors", name)
        return self

    def require_declared(self, key: str, name: str | None) -> None:
        if name is not None and self.classes and meaning(name) not in map(meaning, self.classes):
            raise ValueError(f"{key} names {name!r}, which is not in model.classes")
