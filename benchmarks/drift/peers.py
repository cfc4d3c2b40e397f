"""False alarms and delay, beside River's detectors and Evidently's default test.

python -m benchmarks.drift.peers [--seeds 5]
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from evidently.legacy.calculations.stattests import get_stattest
from evidently.legacy.core import ColumnType
from river import base, drift

from benchmarks.drift.timed_streams import MEANS, Watched, activity_demo, one_feature
from stream_nb.columns.rows import Floats
from stream_nb.monitoring.distance import BLOCK
from stream_nb.monitoring.shift import REFERENCE

_KSWIN_EVENTS = 4_000  # on each side of the change, since it runs a test at every event


def _river(make: Callable[[], base.DriftDetector], values: Floats, start: int = 0) -> list[int]:
    detector, alarms = make(), []
    for place, value in enumerate(values.tolist(), start + 1):
        if not np.isnan(value):
            detector.update(value)
            alarms += [place] * detector.drift_detected
    return alarms


def _evidently(values: Floats) -> list[int]:
    """It gets stream-nb's reference and windows. Drifted windows in a row are one alarm."""
    reference, alarms, was_drifted = pd.Series(values[:REFERENCE]).dropna(), [], False
    for end in range(REFERENCE + 2 * BLOCK, len(values), BLOCK):
        current = pd.Series(values[end - 2 * BLOCK : end]).dropna()
        data = reference, current, ColumnType.Numerical, None
        is_drifted = bool(get_stattest(*data)(*data).drifted)
        alarms += [end] * (is_drifted and not was_drifted)
        was_drifted = is_drifted
    return alarms


def _alarms(detector: str, stream: Watched, feature: str) -> tuple[int, list[int]]:
    """From where the detector is judged, and its alarms."""
    values = stream.values[feature]
    match detector:
        case "stream-nb":
            return stream.learned, stream.alarms[feature]
        case "Evidently":
            return stream.learned, _evidently(values)
        case "KSWIN":
            start, stop = stream.change - _KSWIN_EVENTS, stream.change + _KSWIN_EVENTS
            return start, _river(partial(drift.KSWIN, seed=0), values[start:stop], start)
    return stream.learned, _river(getattr(drift, detector), values)


def _judge(detector: str, streams: list[Watched]) -> str:
    wrong, events, delays = 0, 0, []
    for stream in streams:
        for place, feature in enumerate(stream.values):
            start, alarms = _alarms(detector, stream, feature)
            wrong += sum(start < at <= stream.change for at in alarms)
            delays += [at - stream.change for at in alarms if at > stream.change and not place][:1]
        events += stream.change - start
    delay = f"{np.median(delays):,.0f}" if delays else "never"
    missed = f" ({len(streams) - len(delays)} missed)" if 0 < len(delays) < len(streams) else ""
    return f"{wrong / events * 1e6:,.0f}; {delay}{missed}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    detectors = "stream-nb", "ADWIN", "PageHinkley", "KSWIN", "Evidently"
    print("False alarms in a million events; median events until the first alarm after the change")
    print("| Stream", *detectors, sep=" | ", end=" |\n")
    for title, mean in (*MEANS.items(), ("activity demo", None)):
        streams = [one_feature(mean, seed) for seed in seeds] if mean else [activity_demo()]
        cells = (_judge(detector, streams) for detector in detectors)
        print(f"| {title}", *cells, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    main()
