"""`stream-nb init`: a config from sample files."""

import shlex
from functools import partial
from typing import Any

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import FILE, INPUT, file_options


def _check_time_format(context: click.Context, _: click.Parameter, given: str | None) -> str | None:
    if given is None:
        return None
    from pydantic import ValidationError

    from stream_nb.config.events_config import TopicEvents

    try:
        return TopicEvents(time_format=given).time_format
    except ValidationError as error:
        raise click.BadParameter(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


@click.command("init")
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--label", metavar="COLUMN", help="The column that holds the class; a log needs none."
)
@click.option("--labels", type=INPUT, help="A second file, of labels that came later.")
@click.option("--id", metavar="COLUMN", help="The column that identifies a customer or an event.")
@click.option("--time", metavar="COLUMN", help="The column that says when an event happened.")
@click.option(
    "--time-format",
    metavar="FORMAT",
    callback=_check_time_format,
    help="How an ambiguous time is written: a unit such as days, or a pattern such as %d/%m/%Y.",
)
@click.option("--type", metavar="COLUMN", help="The column that holds a log's event types.")
@click.option(
    "--churn",
    multiple=True,
    metavar="TYPE",
    help="An event type that means churn; may be repeated.",
)
@file_options
def command(**options: Any) -> None:
    """Print a commented config, inferred from an activity log or a table.

    A log has a row for each thing that a customer did, with an id and a time. A table has
    ready-made features, and needs --label or --labels. FILE is CSV, TSV, Parquet, a workbook,
    JSON Lines or a JSON array; - is a table as JSON on standard input.
    """
    from stream_nb.cli.progress import showing_progress
    from stream_nb.formats.inference.draft import draft
    from stream_nb.formats.inference.infer import infer
    from stream_nb.formats.inference.sampling import Request

    request = Request(**options, watch=partial(showing_progress, verb="Reading"), tell=notice)
    plan = infer(request)
    replay = ["stream-nb", "replay", "-c", "config.yaml", *map(str, request.files)]
    for name in ("labels", "columns", "encoding", "sheet"):
        if options[name]:
            replay += [f"--{name}", str(options[name])]
    if plan.is_sorted:
        replay.append("--shuffle")
    name = plan.sample.path.name.partition(".")[0]
    click.echo(draft(plan, name, shlex.join(replay)).encode(), nl=False)
