"""`stream-nb replay`: a file through the service's engine, with no broker."""

from typing import Any

import click

from stream_nb.cli.options import FILE, INPUT, PATH, examples_option, file_options


@click.command("replay")
@click.option(
    "-c",
    "--config",
    "config_paths",
    required=True,
    multiple=True,
    type=PATH,
    help="The YAML config; several are compared.",
)
@click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
@file_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--by", multiple=True, metavar="FIELD", help="Show quality for each of its values.")
@click.option("--predictions", type=PATH, metavar="OUT.jsonl", help="Write every prediction.")
@click.option(
    "--delay", type=click.IntRange(0), default=0, metavar="N", help="Learn labels N events late."
)
@click.option("--shuffle", is_flag=True, help="Take the rows in a fixed random order.")
@click.option("--labels", type=INPUT, help="A second file of labels, merged by event time.")
@click.option("--load", type=INPUT, metavar="SNAP", help="Start from a saved model.")
@click.option("--save", type=PATH, metavar="SNAP", help="Save the model at the end.")
@examples_option
@click.option("--report", type=PATH, metavar="OUT.html", help="Write the status page as one file.")
def command(**options: Any) -> None:
    """Run a file through the engine, with no broker, and print how well it did.

    Each row is scored before its label is learned. FILE is CSV, TSV, Parquet, a workbook, JSON
    Lines or a JSON array; - is JSON on standard input. Several files are merged by event time.
    """
    from stream_nb.cli.backtest import Backtest

    Backtest(**options).run()
