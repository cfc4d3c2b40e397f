"""The entry point. Commands import their libraries when they run, which keeps `--help` quick."""

import gc
import os
import sys
from importlib import import_module

import click

from stream_nb import __version__
from stream_nb.cli.console import notice
from stream_nb.errors import ConfigError, StreamNBError

COMMANDS = (
    "demo",
    "init",
    "replay",
    "run",
    "send",
    "tail",
    "top",
    "model",
    "rejected",
    "rewind",
    "generate",
    "schema",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = f"{cmd_name}_commands" if cmd_name in ("model", "rejected") else cmd_name
        command: click.Command = import_module(f"stream_nb.cli.{module}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="stream-nb %(version)s")
def cli() -> None:
    """A Naive Bayes classifier that runs as a Kafka service and learns as it goes."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads slow the start
    gc.set_threshold(100_000)  # imports and batches make many objects, and few cycles
    try:
        cli(prog_name="stream-nb")
    except StreamNBError as error:
        notice(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except OSError as error:
        notice(f"Error: {': '.join(filter(None, (error.filename, error.strerror))) or error}")
        sys.exit(1)
