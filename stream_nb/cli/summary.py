"""The result of a replay, as tables or as one JSON object."""

import json
from dataclasses import asdict

from stream_nb.config import Config
from stream_nb.engine.monitor.monitor import Monitor


def print_summary(config: Config, monitor: Monitor, as_json: bool, seconds: float) -> None:
    result = asdict(monitor.summary()) | {"drift": {"concept": [], "features": {}}}
    print(json.dumps(result, indent=None if as_json else 2))
