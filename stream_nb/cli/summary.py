"""The result of a replay, as tables or as one JSON object."""

import json
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from stream_nb.cli.console import printable
from stream_nb.cli.tables import number, share, table
from stream_nb.labels.join.campaign import GROUPS
from stream_nb.monitoring.distance import BLOCK
from stream_nb.monitoring.figures import Figures, ratio
from stream_nb.monitoring.measurements import Measurements
from stream_nb.monitoring.result import result
from stream_nb.monitoring.shift import FIRST_BLOCKS

_MATRIX_CLASSES = 10  # with more, the commonest mistakes are listed instead
_ALARMS_SHOWN = 5
_DRIFTS = {"concept": "Log loss rose", "label": "Mix of labels", "prediction": "Mix of predictions"}


def print_summary(name: str, now: Measurements, as_json: bool, seconds: float) -> None:
    if as_json:
        print(json.dumps(result(name, now) | {"seconds": seconds}, allow_nan=False))
        return
    console = Console()
    console.print(_headline(now, seconds), soft_wrap=True)
    for part in (*_quality(now), *_segments(now), *_campaign(now), *_drift(now)):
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
    yield table(
        "Quality",
        ("", "Model", "Always the prior"),
        [
            ("Accuracy", share(figures.accuracy), share(figures.baseline_accuracy)),
            ("  last 1,000 labels", share(now.recent_accuracy), ""),
            ("  implied by the scores", share(now.counts.expected_accuracy), ""),
            ("Log loss", number(figures.log_loss), number(figures.baseline_log_loss)),
            ("Brier score", number(figures.brier), number(figures.baseline_brier)),
            ("ROC AUC", number(figures.auc), number(0.5)),
        ],
    )
    yield table(
        "Classes",
        ("Class", "Labels", "Precision", "Recall", "F1"),
        [
            (c.name, f"{c.labels:,}", share(c.precision), share(c.recall), number(c.f1))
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
        return table("Confusion matrix", ("Actual \\ predicted", *names), cells)
    mistakes = [
        (count, actual, predicted)
        for actual, row in rows
        for predicted, count in zip(names, row, strict=True)
        if count and actual != predicted
    ]
    return table(
        "Commonest mistakes (--json has the whole confusion matrix)",
        ("Actual", "Predicted", "Events"),
        [(actual, given, f"{n:,}") for n, actual, given in sorted(mistakes, reverse=True)[:15]],
    )


def _scores(figures: Figures) -> Iterator[Table]:
    whose = figures.positive or "all classes"
    yield table(
        f"Calibration: {whose}",
        ("Score", "Scores", "Predicted", "Observed"),
        [
            (f"{b.low:.2f}-{b.high:.2f}", f"{b.scores:,}", share(b.predicted), share(b.observed))
            for b in figures.calibration
        ],
    )
    if figures.thresholds:
        yield table(
            f"Thresholds: {whose}",
            ("Score at least", "Flagged", "Precision", "Recall", "Lift"),
            [
                (f"{threshold:.2f}", *map(share, shares), number(lift, 2))
                for threshold, *shares, lift in figures.thresholds
            ],
        )


def _segments(now: Measurements) -> Iterator[Table]:
    header = "Labels", "Accuracy", "Log loss", "The prior's", "ROC AUC", "Mean score", "Observed"
    for field, by_value in now.segments.items():
        rows = [
            (
                value,
                f"{own.evaluated:,}",
                share(own.accuracy),
                *map(number, (own.log_loss, own.baseline_log_loss, own.auc)),
                *map(share, own.predicted_and_observed),
            )
            for value, own in sorted(by_value.items(), key=lambda item: -item[1].evaluated)
        ]
        yield table(f"Quality by {field}", (field, *header), rows)


def _campaign(now: Measurements) -> Iterator[Table]:
    if now.counts.campaign:
        groups = [(group, *now.counts.flagged(group)) for group in reversed(GROUPS)]
        yield table(
            "Campaign",
            ("Flagged, and", "Predictions", "Came true", "Share"),
            [(name, f"{n:,}", f"{hits:,}", share(ratio(hits, n))) for name, n, hits in groups],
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
        yield table("Drift", ("What changed", "Alarms", "At event"), rows)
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
