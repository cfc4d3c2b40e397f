"""`stream-nb model export`, `import`, `history`, `rollback` and `show`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice, prepare_kernel
from stream_nb.cli.options import INPUT, PATH, config_option, examples_option, json_option

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.group("model")
def command() -> None:
    """Back up, restore, roll back or inspect a model."""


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
        prepare_kernel()
        model = export_model(config, connect(config.kafka, config.name))
        file.write(snapshot.dumps(model, rows_from))
    notice(f"Saved a model of {model.version:,} examples to {snap}")


@command.command("import")
@config_option
@click.argument("snap", type=INPUT)
def import_(config: Config, snap: Path) -> None:
    """Make SNAP the service's model: before its first run, or while replicas run."""
    from stream_nb.kafka.clients import connect
    from stream_nb.service.model_log.backup import import_model

    prepare_kernel()
    model = import_model(config, connect(config.kafka, config.name), snap.read_bytes(), notice)
    notice(f"{config.name} now has the model in {snap}, of {model.version:,} examples")


@command.command("history")
@config_option
@json_option
def history(config: Config, as_json: bool) -> None:
    """List the snapshots that are kept for a rollback, oldest first."""
    from stream_nb.cli.tables import number, print_json, print_table
    from stream_nb.kafka.clients import connect
    from stream_nb.service.model_log.backup import in_iso, list_history

    kept = list_history(config, connect(config.kafka, config.name))
    if as_json:
        keys = "id", "time", "examples", "log_loss", "before"
        rows = [(k.id, in_iso(k.time), k.examples, k.log_loss, k.cause or None) for k in kept]
        return print_json(dict(zip(keys, row, strict=True)) for row in rows)
    if not kept:
        return notice(f"{config.history_topic} has no snapshot yet, or no ACL lets us see it")
    print_table(
        ("Id", "Time", "Examples", "Recent log loss", "Before"),
        [(k.id, in_iso(k.time), f"{k.examples:,}", number(k.log_loss), k.cause) for k in kept],
    )


@command.command("rollback")
@config_option
@click.option("--to", required=True, metavar="TIME_OR_ID", help="As `model history` lists them.")
def rollback(config: Config, to: str) -> None:
    """Go back to a kept snapshot: the one named, or the newest that is not after a time."""
    from stream_nb.kafka.clients import connect
    from stream_nb.service.model_log.backup import in_iso, roll_back

    prepare_kernel()
    kept = roll_back(config, connect(config.kafka, config.name), to, notice)
    notice(
        f"{config.name} now has the model {kept.id}, "
        f"from {in_iso(kept.time)}, of {kept.examples:,} examples"
    )


@command.command("show")
@click.argument("snap", type=INPUT)
def show(snap: Path) -> None:
    """Print what the model in SNAP has learned."""
    from stream_nb.cli.model_tables import print_model
    from stream_nb.model import snapshot

    print_model(snapshot.loads(snap.read_bytes()))
