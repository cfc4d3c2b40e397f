"""What a user chooses about a model, as opposed to what it learns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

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
    recurring: bool = False  # adaptive: the same subjects come as examples again and again

    def check(self) -> None:
        """Raise a ValueError that names a setting which is out of range."""
        if self.mode not in get_args(Mode):
            raise ValueError(f"mode is {self.mode!r}; use one of {get_args(Mode)}")
        amounts = {name: getattr(self, name) for name in ("alpha", "var_smoothing", "threshold")}
        amounts |= {f"the prior of {name}": prior for name, prior in (self.priors or {}).items()}
        for name, amount in amounts.items():
            if not 0 <= amount < math.inf:
                raise ValueError(f"{name} is {amount}; it must be finite and not negative")
        for name in ("max_classes", "max_categories", "max_words"):
            if not 0 < getattr(self, name) < 2**63:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be 1 or more")
