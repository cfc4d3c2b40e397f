"""A progress bar on standard error, for a long run on a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from rich.console import Console
from rich.progress import Progress, TextColumn

from stream_nb.formats.files.file_events import FileEvents
from stream_nb.formats.files.file_rows import FileRows

QUIET_SECONDS = 1.0  # a shorter run shows nothing


def showing_progress[T: (FileRows, FileEvents)](batches: Iterable[T], verb: str) -> Iterator[T]:
    """Give the same batches back, moving a bar as each is done. The bar is erased at the end."""
    columns = *Progress.get_default_columns(), TextColumn("{task.fields[rows]:,} rows")
    console = Console(stderr=True)
    bar = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4
    )
    task, rows, show_at = None, 0, time.monotonic() + QUIET_SECONDS
    with ExitStack() as stack:
        for batch in batches:
            yield batch
            rows += len(batch)
            if task is None and sys.stderr.isatty() and time.monotonic() >= show_at:
                stack.enter_context(bar)
                task = bar.add_task(verb, total=None if batch.progress is None else 1, rows=rows)
            if task is not None:
                bar.update(task, completed=batch.progress, rows=rows)
