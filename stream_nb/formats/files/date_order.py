"""Whether a file's dates begin with the day or the month. Its first rows may show it."""

from collections.abc import Callable, Iterator
from itertools import chain

from stream_nb.columns.fields import Fields
from stream_nb.formats.files.file_events import FileDeserializer
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.time_formats import find_time_formats


def with_date_order(
    fields: Fields, batches: Iterator[FileRows], tell: Callable[[str], None]
) -> tuple[Fields, Iterator[FileRows]]:
    """The fields, with one `time_format` for the whole file if it needs one; and the same batches.

    A year of two digits could be the day, so that is left to the config.
    """
    if not fields.time or fields.time_format or (first := next(batches, None)) is None:
        return fields, batches
    as_text = Fields({fields.time: "text"}, None, envelope=fields.envelope)
    rows = FileDeserializer(as_text).deserialize(first).batch.events.examples.rows
    found = find_time_formats(rows.texts[:, 0].tolist())
    if found and (pattern := found.only) and pattern.endswith("%Y") and "%d" in pattern:
        tell(
            f"The dates in {fields.time} are read as {pattern}. The service sees one event at a "
            f'time, so it needs events.time_format: "{pattern}".'
        )
        fields = fields._replace(time_format=pattern)
    return fields, chain([first], batches)
