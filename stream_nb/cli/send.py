"""`stream-nb send`"""

from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_nb.cli.console import notice
from stream_nb.cli.options import FILE, config_option, file_options
from stream_nb.errors import ConfigError, StreamNBError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stream_nb.columns.fields import Fields
    from stream_nb.config import Config
    from stream_nb.formats.files.file_rows import FileRows
    from stream_nb.formats.files.source import ReadOptions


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
@file_options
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
    encoding: str | None,
    sheet: str | None,
    labels_complete: str | None,
) -> None:
    """Produce the rows of FILE as JSON events, keyed by id."""
    from stream_nb.cli.progress import showing_progress
    from stream_nb.columns.batch import COMPLETE_UNTIL
    from stream_nb.formats.files.source import ReadOptions
    from stream_nb.service.sender import Sender, open_producer, statement

    topic = topic or config.input_topics[0]
    if not (file or labels_complete):
        raise ConfigError("give a FILE to send, or --labels-complete")
    complete = statement(config, labels_complete) if labels_complete else None
    fields, options = config.fields_of(topic), ReadOptions(columns, encoding, sheet, notice)
    chunks = _rows(file, fields, options, config.labels is not None) if file else iter(())
    first = next(chunks, None)  # a file that cannot be read fails before any topic is made
    skipped = 0
    with closing(open_producer(config, topic)) as producer:
        sender = Sender(fields.id, producer, topic, rate, fields.envelope)
        for chunk in showing_progress(chain([first] if first else [], chunks), "Sending"):
            for at, fault in sorted(chunk.faults.items()):
                notice(f"{chunk.unit} {chunk.lines[at]}: not sent: {fault}")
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


def _rows(file: Path, fields: Fields, options: ReadOptions, late: bool) -> Iterator[FileRows]:
    """Activity is sorted by time, as in `replay`, and a file of it may have only some fields."""
    from stream_nb.formats.files.file_events import FileDeserializer
    from stream_nb.formats.files.ordering import sorted_by, time_keys
    from stream_nb.formats.files.reader import read_events
    from stream_nb.formats.files.source import STDIN

    seen = set[str]() if fields.activity or fields.filters else None
    batches = read_events(file, fields, options, late_labels=late, seen=seen)
    if not (fields.activity and fields.time and file != STDIN):
        return (_as_json(rows, fields) for rows in batches)
    read = FileDeserializer(fields).deserialize
    return sorted_by((_as_json(rows, fields), time_keys(read(rows), 1, False)) for rows in batches)


def _as_json(rows: FileRows, fields: Fields) -> FileRows:
    if rows.is_json:
        return rows
    from stream_nb.formats.files.table_events import as_json

    return as_json(rows, fields)
