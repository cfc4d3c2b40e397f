"""The status page."""

import html
from pathlib import Path

from stream_nb.config import Config
from stream_nb.engine.monitor.monitor import Monitor
from stream_nb.model.summary import FeatureSummary


def write_report(
    path: Path | str, config: Config, monitor: Monitor, features: list[FeatureSummary]
) -> None:
    body = html.escape(repr(monitor.summary()))
    Path(path).write_text(f"<!doctype html><title>{config.name}</title>{body}", encoding="utf-8")
