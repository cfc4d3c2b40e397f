"""Measurements as plain data: what `replay --json` prints, and what the page builds on."""

from typing import Any

from stream_nb.labels.join.campaign import GROUPS
from stream_nb.monitoring.figures import Figures, ratio
from stream_nb.monitoring.measurements import Measurements
from stream_nb.monitoring.shift import Drift


def result(name: str, now: Measurements) -> dict[str, Any]:
    counts, figures = now.counts, now.figures
    return {
        "name": name,
        "events": counts.events,
        "predictions": counts.predictions,
        "learned": counts.learned.total(),
        "rejected": counts.rejected.total(),
        "evaluated": figures.evaluated,
        "accuracy": figures.accuracy,
        "log_loss": figures.log_loss,
        "brier": figures.brier,
        "roc_auc": figures.auc,
        "recent_accuracy": now.recent_accuracy,
        "expected_accuracy": counts.expected_accuracy,
        "baseline": {
            "accuracy": figures.baseline_accuracy,
            "log_loss": figures.baseline_log_loss,
            "brier": figures.baseline_brier,
        },
        "classes": [each._asdict() for each in figures.per_class],
        "confusion": figures.confusion.tolist(),
        "never_predicted": figures.never_predicted,
        "positive_class": figures.positive,
        "calibration": [band._asdict() for band in figures.calibration],
        "thresholds": [row._asdict() for row in figures.thresholds],
        "segments": {
            field: {value: _segment(own) for value, own in by_value.items()}
            for field, by_value in now.segments.items()
        },
        "rejections": dict(counts.rejected),
        "label_outcomes": dict(counts.label_outcomes),
        "filter_matches": dict(counts.matches),
        "campaign": {
            group: {"flagged": flagged, "positive": positive, "rate": ratio(positive, flagged)}
            for group in (GROUPS if counts.campaign else ())
            for flagged, positive in [counts.flagged(group)]
        },
        "missing": {name: count for name, count in now.missing.items() if count},
        "drift": {
            "concept": _starts(now.concept_drift),
            "features": {
                name: _starts(drift) for name, drift in now.feature_drift.items() if drift.alarms
            },
            "labels": _starts(now.label_drift),
            "predictions": _starts(now.prediction_drift),
        },
    }


def _segment(figures: Figures) -> dict[str, Any]:
    mean_score, observed = figures.predicted_and_observed
    return {
        "evaluated": figures.evaluated,
        "accuracy": figures.accuracy,
        "log_loss": figures.log_loss,
        "baseline_log_loss": figures.baseline_log_loss,
        "roc_auc": figures.auc,
        "mean_score": mean_score,
        "observed": observed,
    }


def _starts(drift: Drift) -> list[int]:
    return [alarm.event for alarm in drift.alarms]
