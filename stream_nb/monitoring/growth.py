"""Features that grow by nature, such as an age or a running total. Only a jump is drift there."""

import math

import numpy as np

from stream_nb.columns.rows import Floats
from stream_nb.config import Config
from stream_nb.config.features_config import Feature
from stream_nb.monitoring.distance import distance

_HOUR_SECONDS = 3_600
_SILENCE_HOURS = 90 * 24  # for which silences lengthen, unless customers are forgotten
_JUMP = 3  # times the largest step before it
_FADED = 2.0**-5  # a count below this is of events over five half-lives old
_FADE = 0.9995  # of that step, in each block

GROWTH = np.dtype(
    [
        ("means", "<f8", 6),  # of the last blocks, oldest first
        ("step", "<f8"),  # the largest over two blocks, before those
        ("move", "<i8"),  # the direction in which its alarm began, or 0 if by a jump
        ("run", "<i8"),  # how many lasting moves in a row were gradual, with their sign
        ("began", "<f8"),  # the hour of its first block
    ]
)


class Growth:
    """Knows it from the config for a running feature. Any other shows it by two lasting alarms."""

    def __init__(self, config: Config, names: list[str], threshold: float) -> None:
        """`names` has the feature of each histogram. Those of numbers come first."""
        running, self._threshold = config.running_features, threshold
        self._is_running = [name in running for name in names]
        self._hours = [_growing_hours(running.get(name), config) for name in names]
        self._fading = [
            h
            for h, feature in enumerate(map(running.get, names))
            if feature and feature.half_life and feature.aggregate == "count"
        ]
        self.state = np.zeros(len(names), GROWTH)
        self.state["means"] = self.state["began"] = np.nan
        self._now = math.nan

    def drop_faded(self, numbers: Floats) -> None:
        """Old events count as none. Their counts would halve for ever, from bin to bin."""
        numbers[:, self._fading] *= numbers[:, self._fading] >= _FADED

    def add(self, means: Floats, hour: float) -> None:
        state, self._now = self.state[: len(means)], hour
        past = state["means"]
        past[:, :-1], past[:, -1] = past[:, 1:], means
        state["step"] = np.fmax(state["step"] * _FADE, abs(past[:, 2] - past[:, 0]))
        if hour == hour:
            state["began"] = np.fmin(state["began"], hour)

    def is_growing(self, h: int) -> bool:
        own = self.state[h]
        return bool(abs(own["run"]) > 1 or self._now - own["began"] < self._hours[h])

    def excuses(self, h: int, reference: Floats, recent: Floats) -> bool:
        """The last bin is that of missing values, which a running feature loses as events come."""
        own, lost = self.state[h], recent[-1] / recent.sum() - reference[-1] / reference.sum()
        if self._is_running[h] and lost < 0:
            apart, is_certain = distance(reference[:-1], recent[:-1])
            if not (is_certain and apart >= self._threshold):
                return True
        means = own["means"]
        is_jump = own["step"] > 0 and abs(means[3:] - means[1:-2]).max() > _JUMP * own["step"]
        is_too_early = self._is_running[h] and np.isnan(means[0])  # to know its steps
        is_gradual = lost < 0.05 and (own["step"] > 0 or is_too_early) and not is_jump
        bins = np.arange(len(recent) - 1)
        before, after = ((h[:-1] @ bins) / max(h[:-1].sum(), 1) for h in (reference, recent))
        own["move"] = np.sign(after - before) * is_gradual
        return bool(own["move"] and self.is_growing(h) and own["move"] * own["run"] >= 0)

    def settled(self, h: int) -> None:
        own = self.state[h]
        if own["move"]:
            own["run"] = own["move"] + own["run"] * (own["move"] * own["run"] > 0)


def _growing_hours(feature: Feature | None, config: Config) -> float:
    """For how long its values spread out, since every customer's start from nothing."""
    if feature is None or feature.aggregate == "last":
        return 0
    if feature.half_life:
        return 6 * feature.half_life.total_seconds() / _HOUR_SECONDS
    if feature.aggregate in ("count", "sum", "since_first"):
        return math.inf
    forget_after = config.score and config.score.forget_after
    return forget_after.total_seconds() / _HOUR_SECONDS if forget_after else _SILENCE_HOURS
