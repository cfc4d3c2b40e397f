"""A command's terminal: logs and notices on standard error, and Ctrl-C."""

import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from threading import Event, Thread

_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def notice(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record)} {record.levelname} {printable(record.message)}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start_logging(style: str = "text", level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if style == "json" else _TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("stream_nb").setLevel(level)


def prepare_kernel(say: Callable[[str], None] = notice) -> None:
    """Call before the first use of the engine."""
    from stream_nb.columns.jit import without_blas
    from stream_nb.model.model import is_compiled

    without_blas()
    if not is_compiled():
        say("Compiling the kernel for this machine. It takes up to a minute, this once.")


def stop_on_signals(stopping: Event, seconds: float = 25) -> None:
    """The first signal lets the open transaction commit. A second one, or time, ends the process.

    A thread does the work, because Python runs no handler while the main thread is in a C call.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def wait() -> None:
        while reader.recv(1)[0] not in _STOP_SIGNALS:
            pass

    def watch() -> None:
        with reader, writer:
            wait()
            stopping.set()
            reader.settimeout(seconds)
            try:
                wait()
            except TimeoutError:
                logging.getLogger(__name__).error("Could not stop in %g s, so we exit", seconds)
            finally:
                os._exit(1)

    signal.set_wakeup_fd(writer.fileno())
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    Thread(target=watch, daemon=True).start()
