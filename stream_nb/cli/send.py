"""`stream-nb send`"""

from __future__ import annotations

from contextlib import closing
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import columns_option, config_option, file_argument
from stream_nb.errors import StreamNBError

if TYPE_CHECKING:
    from stream_nb.config import Config


@click.command("send")
@config_option
@file_argument
@click.option("--topic", metavar="T", help="Default: the config's first input topic.")
@click.option(
    "--rate",
    metavar="N",
    type=click.FloatRange(0, min_open=True),
    help="Events a second. Default: as fast as possible.",
)
@columns_option
def command(
    config: Config, file: Path, topic: str | None, rate: float | None, columns: str | None
) -> None:
    """Produce the rows of FILE as JSON events, keyed by id."""
    from stream_nb.cli.progress import showing_progress
    from stream_nb.formats.files.reader import read_events
    from stream_nb.service.sender import Sender, open_producer

    topic = topic or config.input_topics[0]
    chunks = read_events(file, config.event_fields, columns, late_labels=bool(config.labels))
    first = next(chunks, None)  # a file that cannot be read fails before any topic is made
    skipped = 0
    with closing(open_producer(config, topic)) as producer:
        sender = Sender(config.events.id, producer, topic, rate)
        for chunk in showing_progress(chain([first] if first else [], chunks), "Sending"):
            for line, fault in compress(zip(chunk.lines, chunk.faults, strict=True), chunk.faults):
                notice(f"line {line}: not sent: {fault}")
                skipped += 1
            sender.send(list(filter(None, chunk.values)))
    notice(f"Sent {sender.sent:,} events to {topic}")
    if skipped:
        raise StreamNBError(f"{skipped:,} rows could not be read, and were not sent")
