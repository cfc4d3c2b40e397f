"""`stream-nb top`"""

from typing import TYPE_CHECKING, Any

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import config_option, json_option

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.command("top")
@config_option
@click.option("-n", "count", type=click.IntRange(1), default=20, help="How many; default: 20.")
@click.option("--class", "wanted", metavar="C", help="Default: the positive class.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@json_option
def command(config: Config, count: int, wanted: str | None, as_csv: bool, as_json: bool) -> None:
    """List the ids with the highest current score, with their reasons and fields."""
    from stream_nb.cli.tables import print_csv, print_json, print_table, share
    from stream_nb.kafka.clients import connect
    from stream_nb.service.model_log.backup import in_iso
    from stream_nb.service.ranking import highest

    if as_csv and as_json:
        raise click.UsageError("Give either --csv or --json.")
    wanted = wanted or config.positive_class
    ranked = highest(config, connect(config.kafka, config.name), count, wanted, notice)
    if not ranked:
        notice(f"{config.output.latest_topic} holds no score yet")
    if as_json:
        return print_json(prediction for _, prediction in ranked)
    fields, has_holdout = config.output.include, bool(config.labels and config.labels.holdout)
    header = ["id", "score", "time", *["holdout"] * has_holdout, *fields]
    header += [f"reason {n + 1}" for n in range(config.output.reasons)]
    rows = []
    for score, prediction in ranked:
        own, time = prediction.get("fields") or {}, prediction.get("time")
        row = [prediction["id"], round(score, 6) if as_csv else share(score)]
        row += [time and in_iso(time // 1000), *[bool(prediction.get("holdout"))] * has_holdout]
        row += [own.get(name) for name in fields]
        row += _reasons(prediction, config.explained_class, wanted)
        rows.append((row + [None] * len(header))[: len(header)])
    if as_csv:
        print_csv(
            [header, *([c if type(c) in (int, float) else _text(c) for c in r] for r in rows)]
        )
    elif rows:
        print_table(header, [list(map(_text, row)) for row in rows], left=len(header))


def _reasons(prediction: dict[str, Any], explained: str | None, wanted: str) -> list[str]:
    """Such as `logins = 0.2 (+1.31)`. Above 0 speaks for the class that is ranked by."""
    from stream_nb.columns.values import meaning

    subject, sign, suffix = explained or prediction["prediction"], 1, ""
    if meaning(subject) != meaning(wanted):
        sign, suffix = (-1, "") if len(prediction["probabilities"]) == 2 else (1, f" for {subject}")
    reasons = sorted(prediction.get("reasons") or (), key=lambda each: -sign * each["log_odds"])
    return [
        f"{each['feature']} = {_text(each.get('value')) or 'missing'} "
        f"({sign * each['log_odds']:+.2f}{suffix})"
        for each in reasons
    ]


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1_000 else f"{value:.0f}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
