"""What a user chooses about a model, as opposed to what it learns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Mode = Literal["adaptive", "textbook"]


@dataclass(frozen=True)
class Settings:
    mode: Mode = "adaptive"
    alpha: float = 1.0  # textbook: added to every count
    var_smoothing: float = 1e-9  # textbook: share of the largest variance added to each
    priors: Mapping[str, float] | None = None  # textbook: by class name; default: learned
    classes: tuple[str, ...] = ()  # declared spellings
    positive_class: str | None = None  # predicted when its probability reaches `threshold`
    threshold: float = 0.5
    max_classes: int = 100
    max_categories: int = 10_000  # kept for each categorical feature
    max_words: int = 100_000  # kept for each text feature
