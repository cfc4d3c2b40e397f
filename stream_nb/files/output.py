"""Writing a file so that a failed run leaves the old one as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stream_nb.errors import ConfigError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that replaces `path` if the block ends well. A bad path fails at once."""
    if path.exists() and not path.is_file():  # a pipe or a device has nothing to lose
        with _create(path, path, "wb") as file:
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


def _create(path: Path, shown: Path, mode: str) -> BinaryIO:
    try:
        return path.open(mode)  # type: ignore[return-value]
    except OSError as error:
        raise ConfigError(f"cannot write {shown}: {error.strerror}") from None
