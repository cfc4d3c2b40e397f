"""The second reading of a file: its types counted, and all the times of some of its customers.

A sample of rows would stretch the gaps between a customer's events, so this one is of customers.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stream_nb.columns.fields import Fields
from stream_nb.columns.ids import hash_ids
from stream_nb.columns.rows import MISSING, Ints
from stream_nb.errors import ConfigError
from stream_nb.formats.files.file_events import FileDeserializer
from stream_nb.formats.files.reader import read_events
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.files.source import STDIN, locate
from stream_nb.formats.inference.sampling import Request, find_envelope

MAX_EVENTS = 1_000_000


@dataclass(slots=True)
class Timelines:
    """In order of customer, then time. Any file keeps a customer whose hash is low enough."""

    customers: Ints  # hashes of ids
    times: Ints
    types: Counter[str]  # the events without a label, in the whole file
    label_types: set[str]  # of the rows that have a label


def require_file(path: Path) -> None:
    if path == STDIN or not path.is_file():
        raise ConfigError(
            f"{locate(path)} can be read only once. Save it as a file, "
            "or, if it is a table with a class in each row, name that column with --label"
        )


def read_timelines(request: Request, path: Path, fields: Fields, columns: str | None) -> Timelines:
    """The only feature in `fields`, if any, is the type. Rows with a label give no times."""
    require_file(path)
    options = request.options(path, columns)._replace(tell=lambda _: None)  # it has been told
    envelope, batches = find_envelope(read_events(path, fields, options, seen=set()))
    deserializer = FileDeserializer(fields._replace(activity=True, envelope=envelope))
    rejects = Rejects([path], request.tell)
    types, label_types = Counter[str](), set[str]()
    kept, limit = np.empty((2, 0), np.int64), 1 << 62
    for rows in request.watch(batches):
        batch = (found := deserializer.deserialize(rows)).batch
        rejects.count(rows)
        rejects.add(found, [r for r in batch.rejections if r.reason in ("bad_id", "bad_time")])
        events, read = batch.events, batch.events.examples.rows
        labelled = events.labelled()
        for codes in read.codes.T:
            types.update(read.values[c] for c in codes[~labelled & (codes != MISSING)].tolist())
            label_types.update(read.values[c] for c in codes[labelled & (codes != MISSING)])
        new = np.array([hash_ids(events.ids) & (1 << 62) - 1, events.times])
        kept = np.hstack([kept, new[:, ~labelled & (new[0] < limit)]])
        while kept.shape[1] > MAX_EVENTS:
            limit //= 2
            kept = kept[:, kept[0] < limit]
    rejects.finish()
    customers, times = kept[:, np.lexsort(kept[::-1])]
    return Timelines(customers, times, types, label_types)
