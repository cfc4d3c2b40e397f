"""Prometheus metrics, read from the monitor when they are scraped."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from stream_nb.config import Config
from stream_nb.engine.monitor.monitor import Monitor
from stream_nb.engine.status import Status


class _Collector(Collector):
    def __init__(self, config: Config, monitor: Monitor, status: Status) -> None:
        self._name, self._monitor, self._status = config.name, monitor, status

    def collect(self) -> Iterator[Metric]:
        now = self._monitor.snapshot()
        figures = now.figures
        one = {}
        series = {
            "predictions_total": [({"class": c}, n) for c, n in now.counts.predicted.items()],
            "learned_total": [({"class": c}, n) for c, n in now.counts.learned.items()],
            "rejected_total": [({"reason": r}, n) for r, n in now.counts.rejected.items()],
            "confusion_total": [
                ({"actual": a, "predicted": p}, figures.confusion[i, j])
                for i, a in enumerate(figures.classes)
                for j, p in enumerate(figures.classes)
            ],
            "log_loss_total": [(one, figures.loss_sum)],
            "accuracy": [(one, now.summary.recent_accuracy)],
            "model_version": [(one, self._status.model_version)],
            "consumer_lag_records": [(one, self._status.lag)],
            "last_learned_timestamp_seconds": [(one, self._status.last_learned)],
        }
        for name, samples in series.items():
            kind = "counter" if name.endswith("_total") else "gauge"
            metric = Metric("streamnb_" + name.removesuffix("_total"), name, kind)
            for labels, value in samples:
                if value is not None:
                    metric.add_sample("streamnb_" + name, {"model": self._name, **labels}, value)
            yield metric


def registry(config: Config, monitor: Monitor, status: Status) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Collector(config, monitor, status))
    return registry
