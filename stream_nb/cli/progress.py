"""A progress bar on standard error, for a long run on a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

    from stream_nb.files.ordering import Batch
    from stream_nb.files.reader import Chunk

T = TypeVar("T", "Chunk", "Batch")
QUIET_SECONDS = 1.0  # a shorter run shows nothing


@contextmanager
def showing_progress(chunks: Iterable[T], verb: str) -> Iterator[Iterator[T]]:
    """Give the same chunks back, moving a bar as each is done. The bar is erased at the end."""
    stack = ExitStack()

    def tracked() -> Iterator[T]:
        bar, rows, show_at = None, 0, time.monotonic() + QUIET_SECONDS
        for chunk in chunks:
            yield chunk
            rows += len(chunk.values)
            if bar is None and time.monotonic() >= show_at:
                bar = stack.enter_context(_bar())
                task = bar.add_task(verb, total=None if chunk.progress is None else 1, rows=rows)
            if bar is not None:
                bar.update(task, completed=chunk.progress, rows=rows)

    with stack:
        yield tracked() if sys.stderr.isatty() else iter(chunks)


def _bar() -> Progress:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    return Progress(
        *Progress.get_default_columns(),
        TextColumn("{task.fields[rows]:,} rows"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
