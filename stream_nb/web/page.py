"""The status page: live from the service, or as one self-contained file."""

import base64
import hashlib
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

from stream_nb.config import Config
from stream_nb.model.feature_summary import FeatureSummary
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.web.view import view

_SCRIPTS = ("format.js", "charts.js", "panels.js", "cutoff.js", "main.js")
_CPU_SHARE = 0.02  # the most that viewers take from the service, however many they are


def write_report(
    path: Path | str, config: Config, monitor: Monitor, features: list[FeatureSummary]
) -> None:
    # Without "<", users' text cannot end the script element.
    state = view(config, monitor.measurements(), features).decode().replace("<", r"\u003c")
    library = plotly().decode()
    data = f'<script id="state" type="application/json">{state}</script>'
    page, _ = _render(f"{data}\n<script>{library}</script>", _digest(library), "'none'")
    Path(path).write_text(page, encoding="utf-8")


def live_page() -> tuple[str, str]:
    """The HTML and its Content-Security-Policy."""
    return _render('<script src="plotly.min.js"></script>', "'self'", "'self'")


@cache  # megabytes, which all readers share
def plotly() -> bytes:
    return files("plotly").joinpath("package_data/plotly.min.js").read_bytes()


class LiveState:
    """The page's JSON. All viewers share one copy, renewed less often the more it costs."""

    def __init__(self, config: Config, monitor: Monitor, status: Callable[[], Status]) -> None:
        self._config, self._monitor, self._status = config, monitor, status
        self._lock = threading.Lock()
        self._json, self._stale_at = b"", 0.0

    def json(self) -> bytes:
        with self._lock:
            if time.monotonic() >= self._stale_at:
                began, status = time.thread_time(), self._status()
                now, verdicts = self._monitor.measurements(), self._monitor.verdicts(status)
                self._json = view(self._config, now, status.model.features, status, verdicts)
                pause = (time.thread_time() - began) / _CPU_SHARE
                self._stale_at = time.monotonic() + min(max(pause, 0.5), 30)
            return self._json


def _render(head: str, library_source: str, connect_source: str) -> tuple[str, str]:
    script = "\n".join(map(_asset, _SCRIPTS))
    policy = (
        f"default-src 'none'; script-src {library_source} {_digest(script)}; "
        f"connect-src {connect_source}; style-src 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )
    page = Template(_asset("page.html")).substitute(
        policy=policy, style=_asset("page.css"), head=head, script=script
    )
    return page, policy


def _asset(name: str) -> str:
    return files("stream_nb.web").joinpath("assets", name).read_text(encoding="utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
