"""The story on a terminal, redrawn in place, or as plain lines for a pipe."""

from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from stream_nb.demo.story import Story

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 64
_LINE_SECONDS = 5


def render(story: Story) -> RenderableType:
    now = story.now
    figures = Table(box=box.SIMPLE, header_style="dim", pad_edge=False)
    for heading in ("events a second", "scored", "learned", "accuracy", "drifting"):
        figures.add_column(heading, style="bold", min_width=9)
    figures.add_row(
        f"{story.rate:,.0f}",
        f"{now.counts.predictions:,}",
        f"{now.counts.learned.total():,}",
        _accuracy(story),
        Text(", ".join(now.drifting_features) or "nothing", "red" * bool(now.drifting_features)),
    )
    samples = Table(box=box.SIMPLE, header_style="dim", pad_edge=False)
    for heading, width in (("customer", 13), ("churn risk", 10), ("main reasons", 46)):
        samples.add_column(heading, width=width, no_wrap=True)
    for prediction in story.samples:
        samples.add_row(*_cells(prediction), style="yellow" * (prediction["prediction"] == "yes"))
    curve = Text.assemble((" accuracy ", "dim"), (_curve(story.accuracies), "green"))
    return Group(figures, curve, samples, Text("\n".join(story.lines.values())))


class Printer:
    def __init__(self) -> None:
        self._told = 0
        self._next = 0.0

    def show(self, story: Story, last: bool = False) -> None:
        lines = list(story.lines.values())[self._told :]
        self._told += len(lines)
        if last or story.seconds >= self._next + _LINE_SECONDS:
            self._next = story.seconds
            sample = "".join("; {} churn risk {} {}".format(*_cells(p)) for p in story.samples[:1])
            lines.append(
                f"{story.seconds:3.0f} s  {story.rate:,.0f} events a second, "
                f"accuracy {_accuracy(story)}{sample}"
            )
        for line in lines:
            print(line, flush=True)


def _accuracy(story: Story) -> str:
    return f"{story.accuracies[-1]:.1%}" if story.accuracies else "not yet"


def _cells(prediction: dict[str, Any]) -> tuple[str, str, str]:
    if prediction["status"] != "ok":
        return prediction["id"], "warming up", ""
    reasons = ", ".join(reason["feature"] for reason in prediction["reasons"])
    return prediction["id"], f"{prediction['probabilities']['yes']:.0%}", f"({reasons})"


def _curve(accuracies: list[float]) -> str:
    """From 50% at the bottom to 100% at the top."""
    shown = accuracies[:: 1 + len(accuracies) // _CURVE_WIDTH]
    return "".join(_BARS[min(7, max(0, int((value - 0.5) * 16)))] for value in shown)
