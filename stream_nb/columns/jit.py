"""How Numba is used. No other module imports it, since some of this rests on its private parts.

tests/columns/test_jit.py fails if a release of Numba changes one of them.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from stream_nb import __version__

# For code that allocates nothing, and so needs no reference counts, which are slow.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
_BLAS = "scipy.linalg.cython_blas"


def without_blas() -> None:
    """For a process whose compiled code is all ours. Numba would otherwise load SciPy's BLAS, which
    we never call, and that is a tenth of the time that a command takes to start.
    """
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = cast(Any, None)  # its import fails
        import_module("numba.np.arraymath")
        del sys.modules[_BLAS]


def compiled[F: Callable[..., Any]](function: F, **options: Any) -> F:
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


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function into each of its compiled callers."""
    return cast(F, numba.njit(inline="always")(function))


def entry[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, for a function that allocates nothing."""
    return compiled(function, **_OPTIONS)


def parallel_entry[F: Callable[..., Any]](function: F) -> F:
    """Like `entry`, and it releases the GIL. For a short call, winning that back costs more."""
    return compiled(function, nogil=True, **_OPTIONS)


def step[F: Callable[..., Any]](function: F) -> F:
    """Like `entry`, for a function that only compiled code calls."""
    return cast(F, numba.njit(forceinline=True, **_INNER)(function))


def reduction[F: Callable[..., Any]](function: F) -> F:
    """Like `step`, for a sum whose terms may be added in SIMD lanes."""
    return cast(F, numba.njit(fastmath={"reassoc"}, **_INNER)(function))


def pinned[F: Callable[..., Any]](function: F) -> F:
    """Call an entry without Numba's look at the arguments' types, which takes 12 us for a `State`.

    Every call must pass the same types as the first: nothing checks them.
    """
    found: list[Any] = []

    def call(*arguments: Any) -> Any:
        if not found:
            found.append(cast(Any, function).compile(tuple(map(numba.typeof, arguments))))
        return found[0](*arguments)

    return cast(F, call)


@step
def wide(x: Any) -> int:
    """As a 64-bit integer. Numba compiles a step anew for each other type, and each constant."""
    return np.int64(x)  # type: ignore[return-value]


def is_cached(function: Any) -> bool:
    index = getattr(function._cache, "_cache_file", None)
    return bool(function.signatures or (index and index._load_index()))


@cache
def _fingerprint(folder: Path) -> bytes:
    sources = [path.read_bytes() for path in sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"\0".join([__version__.encode(), *sources])).digest()
