"""The classes of a plan, from the labels that a file holds."""

from collections import Counter

from stream_nb.columns.values import FALSE, FLAGS, TRUE, fold, is_placeholder
from stream_nb.formats.inference.plan import Plan, Setting, counted
from stream_nb.formats.inference.sample import Sample

_OPPOSITES = {"yes": "no", "true": "false", "1": "0", "y": "n", "t": "f", "on": "off"}
_OPPOSITES |= {no: yes for yes, no in _OPPOSITES.items()}


def with_placeholders(sample: Sample) -> dict[str, int]:
    """The classes of a table. Beside words such as Mild and Severe, None is one of them."""
    classes = {name: count for name, count in sample.classes.items() if not is_placeholder(name)}
    nones = Counter(sample.columns.get(sample.label or "", {}).values())["None"]
    are_words = all(fold(name) not in FLAGS and name[0].isalpha() for name in classes)
    if nones and are_words and "none" not in map(fold, classes):
        classes["None"] = round(nones * sample.total / sample.size)
    return classes


def set_classes(plan: Plan, classes: dict[str, int]) -> None:
    plan.classes = {name: counted(count, "row") for name, count in sorted(classes.items())}
    plan.positive_class = min(
        plan.classes, key=lambda name: (FLAGS.get(fold(name)) != TRUE, classes[name])
    )


def with_default(plan: Plan, classes: dict[str, int]) -> None:
    """For late labels. If they are all of one class, getting none is the other."""
    set_classes(plan, classes)
    if len(plan.classes) == 1:
        [seen] = plan.classes
        other = _OPPOSITES.get(fold(seen), "other" if fold(seen) != "other" else "none")
        plan.labels["default"] = Setting(other, "the class of a prediction that gets no label")
        plan.classes = {other: "the default"} | plan.classes
        plan.positive_class = other if FLAGS.get(fold(seen)) == FALSE else seen
