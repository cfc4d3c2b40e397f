"""Compiling with Numba, and a cache that is never stale."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from stream_nb import __version__

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, **options: Any) -> F:
    """Compile on first use, and keep the result on disk where there is a place for it.

    Numba would reuse its cache after a change to a callee in another file, and run old code on new
    state. So the cache is tied to the release, and to every file in the function's folder.
    """
    dispatcher: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
        folder = Path(function.__code__.co_filename).parent
        dispatcher._cache._cache_file._source_stamp = _fingerprint(folder)
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """Compile a small function into each of its compiled callers."""
    return cast(F, numba.njit(inline="always")(function))


def is_cached(function: Any) -> bool:
    index = getattr(function._cache, "_cache_file", None)
    return bool(function.signatures or (index and index._load_index()))


@cache
def _fingerprint(folder: Path) -> bytes:
    sources = [path.read_bytes() for path in sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"\0".join([__version__.encode(), *sources])).digest()
