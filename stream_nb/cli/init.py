"""`stream-nb init`: a config from a sample file."""

import shlex
from functools import partial
from pathlib import Path

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import columns_option, file_argument


@click.command("init")
@file_argument
@click.option("--label", required=True, metavar="COLUMN", help="The column that holds the class.")
@click.option("--id", "id_field", metavar="COLUMN", help="The column that identifies an event.")
@columns_option
def command(file: Path, label: str, id_field: str | None, columns: str | None) -> None:
    """Print a commented config, inferred from a sample file.

    FILE is CSV, TSV or JSON Lines, gzipped or not; - is JSON Lines on standard input.
    """
    from stream_nb.cli.progress import showing_progress
    from stream_nb.formats.inference.draft import draft
    from stream_nb.formats.inference.infer import infer

    plan = infer(file, label, id_field, columns, partial(showing_progress, verb="Reading"), notice)
    replay = ["stream-nb", "replay", "-c", "config.yaml", str(file)]
    if columns:
        replay += ["--columns", columns]
    if plan.is_sorted:
        replay.append("--shuffle")
    click.echo(draft(plan, file.name.partition(".")[0], shlex.join(replay)).encode(), nl=False)
