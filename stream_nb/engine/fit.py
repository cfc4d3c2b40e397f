"""Whether a model is the one that a config describes."""

from stream_nb.columns.rows import MISSING
from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model
from stream_nb.model.snapshot import check_classes


def check_model(config: Config, model: Model, examples: int = 1) -> None:
    """A class counts from this many examples on, so that a stray label need not stop a service."""
    if not model.version:
        return
    learned = [name for name, count in model.class_counts().items() if count >= examples]
    check_classes(learned, config.model.classes, "model.classes")
    positive = config.model.positive_class or config.explained_class
    if positive and len(learned) > 1 and Classes(model.classes).codes([positive]) == [MISSING]:
        problem = f"model.positive_class is {positive!r}, which is no class"
        if not config.model.positive_class:
            problem = "output.reasons_for: positive needs model.positive_class"
        raise ConfigError(f"{problem}: the labels are {', '.join(map(repr, learned[:5]))}")
