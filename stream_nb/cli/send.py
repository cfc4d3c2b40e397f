"""`stream-nb send`"""

from __future__ import annotations

from contextlib import closing
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import FILE, columns_option, config_option
from stream_nb.errors import ConfigError, StreamNBError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stream_nb.config import Config
    from stream_nb.formats.files.reader import FileRows


@click.command("send")
@config_option
@click.argument("file", type=FILE, required=False)
@click.option("--topic", metavar="T", help="Default: the config's first input topic.")
@click.option(
    "--rate",
    metavar="N",
    type=click.FloatRange(0, min_open=True),
    help="Events a second. Default: as fast as possible.",
)
@columns_option
@click.option(
    "--labels-complete",
    metavar="TIME",
    help="Then state that all labels up to TIME have been sent.",
)
def command(
    config: Config,
    file: Path | None,
    topic: str | None,
    rate: float | None,
    columns: str | None,
    labels_complete: str | None,
) -> None:
    """Produce the rows of FILE as JSON events, keyed by id."""
    from stream_nb.cli.progress import showing_progress
    from stream_nb.columns.batch import COMPLETE_UNTIL
    from stream_nb.service.sender import Sender, open_producer, statement

    topic = topic or config.input_topics[0]
    if not (file or labels_complete):
        raise ConfigError("give a FILE to send, or --labels-complete")
    complete = statement(config, labels_complete) if labels_complete else None
    chunks = _rows(config, file, columns) if file else iter(())
    first = next(chunks, None)  # a file that cannot be read fails before any topic is made
    skipped = 0
    with closing(open_producer(config, topic)) as producer:
        sender = Sender(config.events.id, producer, topic, rate)
        for chunk in showing_progress(chain([first] if first else [], chunks), "Sending"):
            for line, fault in compress(zip(chunk.lines, chunk.faults, strict=True), chunk.faults):
                notice(f"line {line}: not sent: {fault}")
                skipped += 1
            sender.send(list(filter(None, chunk.values)))
        if complete and not skipped:
            producer.send(topic, [COMPLETE_UNTIL.encode()], [complete])
            producer.flush()
            notice(f"Stated that labels are complete up to {labels_complete}")
    if file:
        notice(f"Sent {sender.sent:,} events to {topic}")
    if skipped:
        raise StreamNBError(f"{skipped:,} rows could not be read, and were not sent")


def _rows(config: Config, file: Path, columns: str | None) -> Iterator[FileRows]:
    """Activity is sorted by time, as in `replay`, and a file of it may have only some fields."""
    from stream_nb.formats.files.ordering import by_time
    from stream_nb.formats.files.reader import in_file_order, read_events
    from stream_nb.formats.files.source import STDIN
    from stream_nb.formats.json_events.json_deserializer import JsonDeserializer

    fields, late = config.event_fields, config.labels is not None
    seen = set[str]() if fields.activity or fields.filters else None
    rows = read_events(file, fields, columns, late_labels=late, seen=seen)
    if not (fields.activity and fields.time and file != STDIN):
        return rows
    return by_time(in_file_order(rows), JsonDeserializer(fields), 1, labels_last=False)
