"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from stream_nb.config import Config

PATH = click.Path(dir_okay=False, path_type=Path)


def _load(context: click.Context, _: click.Parameter, path: Path | None) -> Config | None:
    if path is None or context.resilient_parsing:  # shell completion needs no config
        return None
    from stream_nb.config.loading import load_config

    return load_config(path)


INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
config_option = click.option(
    "-c", "--config", required=True, type=PATH, callback=_load, help="The YAML config."
)
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
examples_option = click.option(
    "--with-examples",
    "rows_from",
    is_flag=True,
    callback=lambda context, option, given: 0 if given else None,
    help="Also save the replay buffer, which holds real rows.",
)


def _check_encoding(context: click.Context, _: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode("utf-8" if name is None else name)
    except LookupError, ValueError:
        raise click.BadParameter("Python knows no such encoding; try cp1252 or utf-16") from None
    return name


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """How FILE is read."""
    for option in (
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook, if several fit."),
        click.option(
            "--encoding",
            metavar="NAME",
            callback=_check_encoding,
            help="The encoding of text that is not UTF-8, such as cp1252 or utf-16.",
        ),
        click.option(
            "--columns", metavar="A,B,...", help="Column names, for a file that has no header."
        ),
    ):
        command = option(command)
    return command
