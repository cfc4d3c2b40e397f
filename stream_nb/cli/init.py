"""`stream-nb init`: a config from sample files."""

import shlex
from functools import partial
from typing import Any

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import FILE, INPUT, columns_option


@click.command("init")
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--label", metavar="COLUMN", help="The column that holds the class; a log needs none."
)
@click.option("--labels", type=INPUT, help="A second file, of labels that came later.")
@click.option("--id", metavar="COLUMN", help="The column that identifies a customer or an event.")
@click.option("--time", metavar="COLUMN", help="The column that says when an event happened.")
@click.option("--type", metavar="COLUMN", help="The column that holds a log's event types.")
@click.option(
    "--churn",
    multiple=True,
    metavar="TYPE",
    help="An event type that means churn; may be repeated.",
)
@columns_option
def command(**options: Any) -> None:
    """Print a commented config, inferred from an activity log or a table.

    A log has a row for each thing that a customer did, with an id and a time. A table has
    ready-made features, and needs --label or --labels. FILE is CSV, TSV or JSON Lines, gzipped
    or not; - is a table as JSON Lines on standard input.
    """
    from stream_nb.cli.progress import showing_progress
    from stream_nb.formats.inference.draft import draft
    from stream_nb.formats.inference.infer import infer
    from stream_nb.formats.inference.sampling import Request

    request = Request(**options, watch=partial(showing_progress, verb="Reading"), tell=notice)
    plan = infer(request)
    replay = ["stream-nb", "replay", "-c", "config.yaml", *map(str, request.files)]
    if request.labels:
        replay += ["--labels", str(request.labels)]
    if request.columns:
        replay += ["--columns", request.columns]
    if plan.is_sorted:
        replay.append("--shuffle")
    name = plan.sample.path.name.partition(".")[0]
    click.echo(draft(plan, name, shlex.join(replay)).encode(), nl=False)
