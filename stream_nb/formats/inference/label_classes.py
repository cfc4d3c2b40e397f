"""The classes of a plan, from the labels that a file holds."""

from stream_nb.columns.values import FALSE, MISSING_WORDS, TRUE, fold, meaning
from stream_nb.formats.inference.plan import Plan, Setting, counted

_OPPOSITES = {"yes": "no", "true": "false", "1": "0", "no": "yes", "false": "true", "0": "1"}


def placeholders(classes: dict[str, int], least: int) -> list[str]:
    """Labels such as NA, as long as `least` classes remain."""
    names = [name for name in classes if fold(name) in MISSING_WORDS]
    return names if len(classes) - len(names) >= least else []


def set_classes(plan: Plan, classes: dict[str, int], least: int = 2) -> None:
    plan.placeholders = placeholders(classes, least)
    counts = {name: n for name, n in sorted(classes.items()) if name not in plan.placeholders}
    plan.classes = {name: counted(count, "row") for name, count in counts.items()}
    plan.positive_class = min(counts, key=lambda name: (meaning(name) != TRUE, counts[name]))


def with_default(plan: Plan, classes: dict[str, int]) -> None:
    """For late labels. If they are all of one class, getting none is the other."""
    set_classes(plan, classes, least=1)
    if len(plan.classes) == 1:
        [seen] = plan.classes
        other = _OPPOSITES.get(fold(seen), "other" if fold(seen) != "other" else "none")
        plan.labels["default"] = Setting(other, "the class of a prediction that gets no label")
        plan.classes = {other: "the default"} | plan.classes
        plan.positive_class = other if meaning(seen) == FALSE else seen
