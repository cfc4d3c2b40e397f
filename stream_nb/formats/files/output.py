"""Writing a file so that a failed run leaves the old one as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stream_nb.errors import ConfigError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that replaces `path` if the block ends well. A bad path fails at once."""
    if _is_stream(path):
        with _create(path, path, "ab") as file:
            yield file
        return
    target = path.resolve()
    draft = target.with_name(f".stream-nb-{secrets.token_hex(6)}.tmp")
    try:
        with _create(draft, path, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def refuse_overwrites(outputs: Sequence[Path | None], others: Sequence[Path | None]) -> None:
    """No output may be one of the `others`, or another output, under any name."""
    taken = {_identity(path) for path in others if path}
    for path in filter(None, outputs):
        if path.name == "-":
            raise ConfigError("an output needs a file's name; for standard output, /dev/stdout")
        if _identity(path) in taken and not _is_stream(path):
            raise ConfigError(f"will not write over {path}, which this command also uses")
        taken.add(_identity(path))


def _identity(path: Path) -> object:
    try:
        stat = os.fstat(0) if path == Path("-") else path.stat()
    except OSError:
        return os.path.realpath(path)
    return stat.st_dev, stat.st_ino


def _is_stream(path: Path) -> bool:
    """A pipe or a device has nothing to lose, and cannot be replaced."""
    return path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file())


def _create(path: Path, shown: Path, mode: str) -> BinaryIO:
    try:
        return path.open(mode)  # type: ignore[return-value]
    except OSError as error:
        raise ConfigError(f"cannot write {shown}: {error.strerror}") from None
