"""What the page draws, as JSON."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from stream_nb.config import Config
from stream_nb.model.feature_summary import FeatureSummary
from stream_nb.monitoring.features import THRESHOLD
from stream_nb.monitoring.measurements import Measurements
from stream_nb.monitoring.result import result
from stream_nb.monitoring.status import Status
from stream_nb.monitoring.verdicts import QUESTIONS, Verdict, of_replay

_ALARMS = 200
_CURVES = 4_000  # features times classes; past it, the rarest classes are not drawn


def view(
    config: Config,
    now: Measurements,
    features: Sequence[FeatureSummary],
    status: Status | None = None,
    verdicts: Sequence[Verdict] = (),
) -> bytes:
    """For the live page, or without `status` for a report."""
    classes = _classes(now, features)[: max(8, _CURVES // len(config.features))]
    learned = {feature.name: feature for feature in features}
    cutoffs = now.figures.cutoffs
    state = result(config.name, now) | {
        "time": time.time(),
        "service": status and _service(status),
        "verdicts": list(zip(QUESTIONS, verdicts or of_replay(now), strict=True)),
        "rate": now.rate,
        "recent": now.quality._asdict(),
        "threshold": config.model.threshold if config.model.positive_class else None,
        "cutoffs": cutoffs and [each.tolist() for each in cutoffs],
        "alarms": sorted(_alarms(now), key=lambda alarm: alarm["event"])[-_ALARMS:],
        "curve": [] if status else now.curve,
        "history": now.history if status else [],
        "drift_threshold": THRESHOLD,
        "drawn_classes": classes,
        "features": [
            {
                "name": name,
                "kind": kind,
                "drift": now.feature_drift[name].score,
                "drifting": now.feature_drift[name].drifting,
                "growing": name in now.growing,
                **_learned(learned.get(name) or FeatureSummary(name, kind, 0), classes),
            }
            for name, kind in config.feature_schema.kinds.items()
        ],
    }
    return msgspec.json.encode(state, enc_hook=float)  # writes NaN as null


def _service(status: Status) -> dict[str, Any]:
    shown = ("waiting", "history", "history_failing")
    return {name: getattr(status, name) for name in shown} | {"model_version": status.model.version}


def _classes(now: Measurements, features: Sequence[FeatureSummary]) -> list[str]:
    """The model's classes. Where there are many, the commonest come first."""
    names: dict[str, Any] = {}
    for feature in features:
        names |= feature.spreads or (feature.values[0].shares if feature.values else {})
    if len(names) <= 8:
        return sorted(names)
    return sorted(names, key=lambda name: -now.counts.learned.get(name, 0))


def _learned(feature: FeatureSummary, classes: list[str]) -> dict[str, Any]:
    shares = [[value.shares.get(name, 0) for value in feature.values] for name in classes]
    return {
        "influence": feature.influence,
        "spreads": [feature.spreads.get(name) for name in classes],
        "values": [value.name for value in feature.values],
        "shares": np.round(shares, 5).tolist(),
    }


def _alarms(now: Measurements) -> Iterator[dict[str, Any]]:
    for kind, feature, drift in now.drifts():
        for alarm in drift.alarms[-_ALARMS:]:
            yield {
                "kind": kind,
                "feature": feature,
                **alarm._asdict(),
                "open": drift.drifting and alarm == drift.alarms[-1],
            }
