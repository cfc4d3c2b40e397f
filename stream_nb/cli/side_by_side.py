"""The result of `replay` with several configs."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from stream_nb.cli.console import printable
from stream_nb.cli.tables import number, share, table
from stream_nb.monitoring.comparison import Comparison, Losses, compare
from stream_nb.monitoring.measurements import Measurements
from stream_nb.monitoring.result import result


class Replayed(NamedTuple):
    path: str
    name: str
    now: Measurements
    losses: Losses
    seconds: float


def print_side_by_side(runs: Sequence[Replayed], as_json: bool) -> None:
    """Each later config is compared with the first."""
    first, *others = runs
    comparisons = [compare(first.losses, run.losses) for run in others]
    if as_json:
        configs = [result(r.name, r.now) | {"config": r.path, "seconds": r.seconds} for r in runs]
        differences = [
            {"config": run.path, "against": first.path, **_plain(each)}
            for run, each in zip(others, comparisons, strict=True)
        ]
        return print(json.dumps({"configs": configs, "differences": differences}, allow_nan=False))
    console, paths = Console(), [run.path for run in runs]
    figures = [run.now.figures for run in runs]
    rows = [
        ("Evaluated", *(f"{each.evaluated:,}" for each in figures)),
        ("Rejected", *(f"{run.now.counts.rejected.total():,}" for run in runs)),
        ("Accuracy", *(share(each.accuracy) for each in figures)),
        ("Log loss", *(number(each.log_loss, 4) for each in figures)),
        ("  of the prior", *(number(each.baseline_log_loss, 4) for each in figures)),
        ("Brier score", *(number(each.brier, 4) for each in figures)),
        ("ROC AUC", *(number(each.auc) for each in figures)),
    ]
    console.print(table("Quality", ("", *paths), rows))
    for field, values in first.now.segments.items():
        own = [run.now.segments.get(field, {}) for run in runs]
        rows = [(v, *(number(o[v].log_loss if v in o else None, 4) for o in own)) for v in values]
        console.print()
        console.print(table(f"Log loss by {field}", (field, *paths), sorted(rows)))
    for run, each in zip(others, comparisons, strict=True):
        console.print(Text("\n" + printable(_verdict(first.path, run.path, each))), soft_wrap=True)


def _plain(found: Comparison) -> dict[str, Any]:
    figures = {"log_loss": found.log_loss, "accuracy": found.accuracy}
    return {"paired": found.paired} | {k: v and v._asdict() for k, v in figures.items()}


def _verdict(first: str, second: str, found: Comparison) -> str:
    if (loss := found.log_loss) is None:
        return f"{second} and {first} have no predictions with the same id, time and label."
    answer = "is better than" if loss.high < 0 else "is worse than" if loss.low > 0 else None
    return (
        f"{second} {answer or 'cannot be told apart from'} {first}: on {found.paired:,} "
        f"predictions that both made, its log loss differs by {loss.mean:+.4f} "
        f"(95% interval {loss.low:+.4f} to {loss.high:+.4f})."
    )
