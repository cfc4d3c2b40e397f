"""`stream-nb model export`, `import` and `show`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import announce_compile, notice
from stream_nb.cli.options import INPUT, PATH, config_option, examples_option

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.group("model")
def command() -> None:
    """Back up, restore or inspect a model."""


@command.command("export")
@config_option
@click.argument("snap", type=PATH)
@examples_option
def export(config: Config, snap: Path, rows_from: int | None) -> None:
    """Save the service's model, as of its last commit, to SNAP."""
    from stream_nb.formats.files.output import replacing
    from stream_nb.kafka.clients import connect
    from stream_nb.model import snapshot
    from stream_nb.service.model_log.backup import export_model

    with replacing(snap) as file:
        announce_compile()
        model = export_model(config, connect(config.kafka, config.name))
        file.write(snapshot.dumps(model, rows_from))
    notice(f"Saved a model of {model.version:,} examples to {snap}")


@command.command("import")
@config_option
@click.argument("snap", type=INPUT)
def import_(config: Config, snap: Path) -> None:
    """Make SNAP the service's model: before its first run, or to roll back running replicas."""
    from stream_nb.kafka.clients import connect
    from stream_nb.service.model_log.backup import import_model

    model = import_model(config, connect(config.kafka, config.name), snap.read_bytes())
    notice(f"{config.name} now has the model in {snap}, of {model.version:,} examples")


@command.command("show")
@click.argument("snap", type=INPUT)
def show(snap: Path) -> None:
    """Print what the model in SNAP has learned."""
    from stream_nb.cli.model_tables import print_model
    from stream_nb.model import snapshot

    print_model(snapshot.loads(snap.read_bytes()))
