"""The section `model`."""

from datetime import timedelta
from typing import Self

from pydantic import Field, model_validator

from stream_nb.columns.rows import Schema
from stream_nb.columns.values import meaning
from stream_nb.config.durations import Duration
from stream_nb.config.section import Section
from stream_nb.model.budget import megabytes_needed
from stream_nb.model.layout import Layout
from stream_nb.model.settings import DEFAULTS, Hyperparameters, Settings


class ModelConfig(Section, Hyperparameters):
    """A service narrows the model's limits, since its monitor and its log grow with them too."""

    max_classes: int = Field(
        default=DEFAULTS.max_classes,
        ge=2,
        le=1_000,
        description="The default is lowered if that many would not fit max_megabytes",
    )
    max_categories: int = Field(
        default=DEFAULTS.max_categories, ge=16, le=10_000_000, description="Kept for each feature"
    )
    max_words: int = Field(
        default=DEFAULTS.max_words, ge=16, le=10_000_000, description="Kept for each text feature"
    )
    max_megabytes: int = Field(
        default=200,
        ge=1,
        le=1_000_000,
        description="Of the model in memory; at this size its rarest values are evicted",
    )
    learn: bool = Field(
        default=True, description="false freezes the model; labels are still evaluated"
    )
    history: Duration = Field(
        default=timedelta(days=30), description="How long snapshots are kept; 0 keeps none"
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

    def settings(self, schema: Schema, recurring: bool) -> Settings:
        """Raises a ValueError if a model of these features cannot fit `max_megabytes`."""
        settings = Settings(**self.model_dump(exclude={"learn", "history"}), recurring=recurring)
        layout, most = Layout(schema, settings), self.max_classes
        if "max_classes" not in self.model_fields_set and not self.classes:
            while most > 2 and megabytes_needed(layout, most) > self.max_megabytes:
                most -= 1

        classes = len(self.classes) or most
        monitor = max(classes - DEFAULTS.max_classes, 0) // 10  # MB that it takes from the limit
        self._require_room(
            megabytes_needed(layout, classes) + monitor,
            f"{len(schema.kinds):,} features with {classes:,} classes",
            "list fewer features or classes"
            if self.classes
            else "list fewer features, or lower model.max_classes",
        )
        kinds = schema.kinds.values()
        for key, kind in (("max_words", "text"), ("max_categories", "categorical")):
            if kind in kinds and (cap := getattr(self, key)) > getattr(DEFAULTS, key):
                needed = megabytes_needed(layout, len(self.classes) or 2, cap) + monitor
                self._require_room(needed, f"{cap:,} values of a feature", f"lower model.{key}")
        left = self.max_megabytes - monitor
        return settings.model_copy(update={"max_classes": most, "max_megabytes": left})

    def _require_room(self, needed: int, subject: str, remedy: str) -> None:
        if needed > self.max_megabytes:
            raise ValueError(
                f"{subject} need {needed:,} MB, and model.max_megabytes is {self.max_megabytes:,}; "
                f"{remedy}, or raise the limit and give the service 3 MB more for each MB"
            )

    def require_declared(self, key: str, name: str | None) -> None:
        if name is not None and self.classes and meaning(name) not in map(meaning, self.classes):
            raise ValueError(f"{key} names {name!r}, which is not in model.classes")
