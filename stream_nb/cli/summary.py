"""The result of a replay, as tables or as one JSON object."""

import json
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from stream_nb.cli.console import printable
from stream_nb.config import Config
from stream_nb.labels.join.campaign import GROUPS
from stream_nb.monitoring.figures import Figures, ratio
from stream_nb.monitoring.monitor import Measurements, Monitor
from stream_nb.monitoring.result import result
from stream_nb.monitoring.shift import BLOCK, FIRST_BLOCKS

_MATRIX_CLASSES = 10  # with more, the commonest mistakes are listed instead
_ALARMS_SHOWN = 5
_DRIFTS = {"concept": "Log loss rose", "label": "Mix of labels", "prediction": "Mix of predictions"}


def print_summary(config: Config, monitor: Monitor, as_json: bool, seconds: float) -> None:
    now = monitor.measurements()
    if as_json:
        print(json.dumps(result(config.name, now) | {"seconds": seconds}, allow_nan=False))
        return
    console = Console()
    console.print(_headline(now, seconds), soft_wrap=True)
    for part in (*_quality(now), *_campaign(now), *_drift(now)):
        console.print()
        console.print(part)
    for note in _notes(now):
        console.print(Text("\n" + printable(note), "yellow"), soft_wrap=True)


def _headline(now: Measurements, seconds: float) -> Text:
    counts = now.counts
    lines = [
        f"{counts.events:,} events in {seconds:.1f} s: {counts.predictions:,} predictions, "
        f"{counts.learned.total():,} learned, {now.figures.evaluated:,} evaluated, "
        f"{counts.rejected.total():,} rejected"
    ]
    for title, found in (("Rejected", now.counts.rejected), ("Labels", now.counts.label_outcomes)):
        if parts := [f"{count:,} {name}" for name, count in found.most_common() if count]:
            lines.append(f"{title}: {', '.join(parts)}")
    return Text("\n".join(lines), "bold")


def _quality(now: Measurements) -> Iterator[Table]:
    figures = now.figures
    if not figures.evaluated:
        return
    yield _table(
        "Quality",
        ("", "Model", "Always the prior"),
        [
            ("Accuracy", _share(figures.accuracy), _share(figures.baseline_accuracy)),
            ("  last 1,000 labels", _share(figures.recent_accuracy), ""),
            ("  implied by the scores", _share(now.counts.expected_accuracy), ""),
            ("Log loss", _number(figures.log_loss), _number(figures.baseline_log_loss)),
            ("Brier score", _number(figures.brier), _number(figures.baseline_brier)),
            ("ROC AUC", _number(figures.auc), _number(0.5)),
        ],
    )
    yield _table(
        "Classes",
        ("Class", "Labels", "Precision", "Recall", "F1"),
        [
            (c.name, f"{c.labels:,}", _share(c.precision), _share(c.recall), _number(c.f1))
            for c in figures.per_class
        ],
    )
    yield _confusion(figures)
    yield from _scores(figures)


def _confusion(figures: Figures) -> Table:
    names, matrix = figures.classes, figures.confusion.tolist()
    rows = list(zip(names, matrix, strict=True))
    if len(names) <= _MATRIX_CLASSES:
        cells = [(name, *(f"{count:,}" for count in row)) for name, row in rows]
        return _table("Confusion matrix", ("Actual \\ predicted", *names), cells)
    mistakes = [
        (count, actual, predicted)
        for actual, row in rows
        for predicted, count in zip(names, row, strict=True)
        if count and actual != predicted
    ]
    return _table(
        "Commonest mistakes (--json has the whole confusion matrix)",
        ("Actual", "Predicted", "Events"),
        [(actual, given, f"{n:,}") for n, actual, given in sorted(mistakes, reverse=True)[:15]],
    )


def _scores(figures: Figures) -> Iterator[Table]:
    whose = figures.positive or "all classes"
    yield _table(
        f"Calibration: {whose}",
        ("Score", "Scores", "Predicted", "Observed"),
        [
            (f"{b.low:.2f}-{b.high:.2f}", f"{b.scores:,}", _share(b.predicted), _share(b.observed))
            for b in figures.calibration
        ],
    )
    if figures.thresholds:
        yield _table(
            f"Thresholds: {whose}",
            ("Score at least", "Flagged", "Precision", "Recall", "Lift"),
            [
                (f"{threshold:.2f}", *map(_share, shares), _number(lift, 2))
                for threshold, *shares, lift in figures.thresholds
            ],
        )


def _campaign(now: Measurements) -> Iterator[Table]:
    if now.counts.campaign:
        groups = [(group, *now.counts.flagged(group)) for group in reversed(GROUPS)]
        yield _table(
            "Campaign",
            ("Flagged, and", "Predictions", "Came true", "Share"),
            [(name, f"{n:,}", f"{hits:,}", _share(ratio(hits, n))) for name, n, hits in groups],
        )


def _drift(now: Measurements) -> Iterator[RenderableType]:
    rows = [
        (
            _DRIFTS.get(kind, f"Feature {feature}"),
            f"{drift.total:,}",
            ("… " if drift.total > _ALARMS_SHOWN else "")
            + "  ".join(f"{alarm.event:,}" for alarm in drift.alarms[-_ALARMS_SHOWN:]),
        )
        for kind, feature, drift in now.drifts()
        if drift.total
    ]
    if rows:
        yield _table("Drift", ("What changed", "Alarms", "At event"), rows)
    elif now.counts.predictions < FIRST_BLOCKS * BLOCK:
        yield Text(f"No drift alarms. Features are compared from event {FIRST_BLOCKS * BLOCK:,}.")
    else:
        yield Text("No drift alarms.")


def _notes(now: Measurements) -> Iterator[str]:
    figures = now.figures
    if not figures.evaluated:
        yield "Nothing was evaluated: that takes labels, after two classes have been learned."
    if never := figures.never_predicted:
        hint = " A lower model.threshold, with model.positive_class, would flag some."
        yield f"Never predicted: {', '.join(never)}.{hint if figures.positive else ''}"
    if (figures.log_loss or 0) > (figures.baseline_log_loss or 0):
        yield "Log loss is worse than that of always predicting the prior."
    if absent := [name for name, n in now.missing.items() if n == now.counts.predictions > 0]:
        yield f"Missing from every event: {', '.join(absent)}."


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Cells are `Text`, which rich never reads as markup."""
    table = Table(
        title=Text(printable(title), "bold cyan"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for place, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="right" if place else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
