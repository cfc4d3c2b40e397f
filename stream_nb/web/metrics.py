"""Prometheus metrics, read from the monitor and the status when they are scraped."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np
from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.registry import Collector

from stream_nb.columns.batch import Reason
from stream_nb.config import Config
from stream_nb.labels.due import LABEL_OUTCOMES
from stream_nb.labels.join.campaign import GROUPS
from stream_nb.monitoring.figures import BAND_EDGES, Figures
from stream_nb.monitoring.measurements import Measurements
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.monitoring.traffic import Counts

WARMING_UP, ALL = "(warming up)", "(all)"
_FULL_MATRIX = 10  # with more classes, a confusion series starts with its first event


class Family(NamedTuple):
    """A counter if the name ends in `_total`, else a gauge. A value of None is left out."""

    name: str
    help: str
    values: float | Mapping[Any, float] | None  # keyed by a label's value, or a tuple of them
    labels: tuple[str, ...] = ()


def registry(
    config: Config, monitor: Monitor, status: Callable[[], Status], answers: dict[int, int]
) -> CollectorRegistry:
    """`answers` counts those of `POST /score`, by their status."""
    made = CollectorRegistry()
    made.register(_Collector(config, monitor, status, answers))
    ProcessCollector(registry=made)
    return made


class _Collector(Collector):
    def __init__(
        self,
        config: Config,
        monitor: Monitor,
        status: Callable[[], Status],
        answers: dict[int, int],
    ) -> None:
        self._answers = answers
        self._config, self._monitor, self._status = config, monitor, status

    def collect(self) -> Iterator[Metric]:
        now, status = self._monitor.measurements(), self._status()
        families = (
            *_traffic(now.counts),
            *_quality(now),
            *_bands(now.figures),
            *_segments(now),
            *_drift(now),
            *_join(self._config, now.counts, status),
            *_activity(self._config, now.counts, status),
            *_progress(status),
            Family(
                "score_requests_total",
                "Of POST /score.",
                {f"{code:d}": n for code, n in ({200: 0} | self._answers).items()},
                ("code",),
            ),
        )
        return map(self._metric, families)

    def _metric(self, family: Family) -> Metric:
        name = f"streamnb_{family.name}"
        kind = "counter" if name.endswith("_total") else "gauge"
        metric = Metric(name.removesuffix("_total"), family.help, kind)
        values = family.values if isinstance(family.values, Mapping) else {(): family.values}
        for key, value in values.items():
            labels = zip(family.labels, key if isinstance(key, tuple) else (key,), strict=True)
            if value is not None:
                metric.add_sample(name, dict(labels, model=self._config.name), value)
        return metric


def _traffic(counts: Counts) -> Iterator[Family]:
    predicted = Counter(counts.predicted)
    predicted[WARMING_UP] += counts.warming_up
    rejected = {reason: counts.rejected[reason] for reason in get_args(Reason)}
    yield Family("records_total", "Input records dealt with.", counts.events)
    yield Family("predictions_total", "Predictions made.", predicted, ("class",))
    yield Family("learned_total", "Own examples learned.", counts.learned, ("class",))
    yield Family("rejected_total", "Records set aside.", rejected, ("reason",))
    yield Family("tombstones_total", "Records with no value.", counts.tombstones)
    text = "Sum of the probabilities of the predicted classes."
    yield Family("expected_correct_total", text, counts.expected_correct)


def _quality(now: Measurements) -> Iterator[Family]:
    figures, names = now.figures, now.figures.classes
    shown = figures.confusion >= (0 if len(names) <= _FULL_MATRIX else 1)
    cells = {(names[i], names[j]): figures.confusion[i, j] for i, j in np.argwhere(shown).tolist()}
    ordered, pairs = figures.pairs
    yield Family("classes", "Classes that this replica has met.", len(names))
    yield Family("evaluated_total", "Predictions compared with a label.", figures.evaluated)
    yield Family("correct_total", "Evaluated predictions that were right.", figures.correct)
    yield Family("confusion_total", "Evaluated predictions.", cells, ("actual", "predicted"))
    yield Family("log_loss_total", "Sum of log losses, in natural logs.", figures.loss_sum)
    text = "Sum of squared errors over events and classes, for the Brier score."
    yield Family("squared_error_total", text, figures.squared_error_sum)
    yield Family("auc_pairs_total", "Pairs of scores compared, for ROC AUC.", pairs)
    yield Family("auc_ordered_pairs_total", "Such pairs that were in the right order.", ordered)
    yield Family("accuracy", "Over this replica's recent labels.", now.recent_accuracy)
    yield Family("worse_than_prior", "1 while recent labels show that.", now.quality.worse_in > 0)


def _bands(figures: Figures) -> Iterator[Family]:
    by_class = dict(zip(figures.classes, figures.bands, strict=True))
    if len(by_class) > 2:
        by_class = {ALL: figures.bands.sum(0)}
    for place, (name, text) in enumerate(
        (
            ("band_scores_total", "Evaluated scores, by the upper edge of their band."),
            ("band_predicted_total", "Sum of those scores."),
            ("band_observed_total", "Those scores whose class was the true one."),
        )
    ):
        values = {
            (owner, f"{edge:.2f}"): value
            for owner, bands in by_class.items()
            for edge, value in zip(BAND_EDGES[1:], bands[:, place], strict=True)
        }
        yield Family(name, text, values, ("class", "band"))


def _segments(now: Measurements) -> Iterator[Family]:
    tallies: tuple[tuple[str, str, Callable[[Figures], float]], ...] = (
        ("evaluated", "Predictions compared with a label", lambda own: own.evaluated),
        ("correct", "Those that were right", lambda own: own.correct),
        ("log_loss", "Sum of their log losses", lambda own: own.loss_sum),
        ("auc_pairs", "Pairs of scores compared", lambda own: own.pairs[1]),
        ("auc_ordered_pairs", "Those in the right order", lambda own: own.pairs[0]),
    )
    for name, text, tally in tallies:
        values = {
            (field, value): tally(own)
            for field, by_value in now.segments.items()
            for value, own in by_value.items()
        }
        yield Family(f"segment_{name}_total", f"{text}, by segment.", values, ("field", "value"))


def _drift(now: Measurements) -> Iterator[Family]:
    yield Family("concept_drifts_total", "Times that log loss rose.", now.concept_drift.total)
    yield Family("feature_missing_total", "Scored without the feature.", now.missing, ("feature",))
    for name, drifts, labels in (
        ("feature", now.feature_drift.items(), ("feature",)),
        ("label", [((), now.label_drift)], ()),
        ("prediction", [((), now.prediction_drift)], ()),
    ):
        scores = {key: drift.score or 0 for key, drift in drifts}
        alarms = {key: drift.drifting for key, drift in drifts}
        totals = {key: drift.total for key, drift in drifts}
        yield Family(f"{name}_drift", f"Size of the {name} shift, 0 to 1.", scores, labels)
        yield Family(f"{name}_drifting", f"1 during a {name} drift alarm.", alarms, labels)
        yield Family(f"{name}_drifts_total", f"Alarms of {name} drift.", totals, labels)


def _join(config: Config, counts: Counts, status: Status) -> Iterator[Family]:
    grace = config.labels.grace_ms / 1_000 if config.labels else None
    outcomes = {outcome: counts.label_outcomes[outcome] for outcome in LABEL_OUTCOMES}
    yield Family("labels_total", "What the label join did.", outcomes, ("outcome",))
    yield Family("waiting_predictions", "Predictions that wait for a label.", status.waiting)
    yield Family("label_clock_lag_seconds", "How far labels trail events.", status.label_clock_lag)
    yield Family("label_grace_seconds", "How late a label may be delivered: labels.grace.", grace)
    yield Family(
        "labels_misaligned", "1 if events and labels are not partitioned alike.", status.misaligned
    )


def _activity(config: Config, counts: Counts, status: Status) -> Iterator[Family]:
    matches = {key: counts.matches[key] for key in config.filters}
    groups = GROUPS if config.labels and config.labels.treated else ()
    flagged, positive = ({group: counts.flagged(group)[n] for group in groups} for n in (0, 1))
    yield Family("filter_matches_total", "Events that matched a filter.", matches, ("filter",))
    yield Family("customers", "Customers with running features.", status.customers)
    text = "Event time up to which scheduled scores are made."
    yield Family("schedule_timestamp_seconds", text, status.schedule_time)
    text = "Flagged predictions whose outcome is known."
    yield Family("campaign_flagged_total", text, flagged, ("group",))
    yield Family("campaign_positive_total", "Those that came true.", positive, ("group",))


def _progress(status: Status) -> Iterator[Family]:
    model = status.model
    held = {feature: entries for feature, (entries, _) in model.vocabulary.items()}
    evicted = {feature: entries for feature, (_, entries) in model.vocabulary.items()}
    yield Family("ready", "1 when restored and connected.", status.ready)
    yield Family("registry_away", "1 while work waits for Schema Registry.", status.registry_away)
    yield Family("model_version", "Examples that the model has learned.", model.version)
    yield Family("last_learned_timestamp_seconds", "When it last learned.", model.last_learned)
    yield Family("last_commit_timestamp_seconds", "When it last committed.", status.last_commit)
    kept = status.history[-1].time if status.history else None
    yield Family("history_timestamp_seconds", "When a snapshot was last kept.", kept)
    yield Family("history_failing", "1 while no snapshot can be kept.", status.history_failing)
    yield Family("commits_total", "Transactions committed.", status.commits)
    yield Family("model_reloads_total", "Loads of the model from its log.", model.reloads)
    yield Family("foreign_examples_total", "Learned from other replicas.", model.foreign_examples)
    yield Family("assigned_partitions", "Input partitions of this replica.", status.partitions)
    yield Family("consumer_lag_records", "Unread records in those partitions.", status.lag)
    yield Family("expired_records_total", "Deleted before they were read.", status.expired_records)
    yield Family("last_expired_timestamp_seconds", "When some last were.", status.last_expired)
    yield Family("failures_total", "Returns to what was committed.", status.failures)
    yield Family("vocabulary_entries", "Categories or words held.", held, ("feature",))
    yield Family(
        "vocabulary_evictions_total", "Categories or words dropped.", evicted, ("feature",)
    )
