"""The monitor as bytes: the references, the open alarms and recent quality, but no event's row.

Histograms go by their feature's name and kind, so a new feature starts empty and the others go on.
"""

from compression import zstd
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.framing import Frame
from stream_nb.errors import FormatError
from stream_nb.monitoring.bins import BINS
from stream_nb.monitoring.rhythm import UNSET
from stream_nb.monitoring.shift import Alarm, Shift
from stream_nb.monitoring.verdicts import Verdict

if TYPE_CHECKING:
    from stream_nb.monitoring.monitor import Monitor

_FRAME = Frame("state of the monitor", b"SNBD", 1)
_ALARMS = 50  # of each stream


class _Histogram(msgspec.Struct):
    arrays: dict[str, bytes]
    alarms: list[Alarm]


class _StoredMonitor(msgspec.Struct):
    classes: list[str]
    histograms: dict[str, _Histogram]  # of the features, the labels and the predictions
    model_version: int  # at which the reference of the predictions began
    losses: list[float]
    loss_before: float
    rises: list[Alarm]
    recent: bytes
    shares: list[float]
    last_label: float | None
    verdicts: list[Verdict]


def dumps(monitor: Monitor) -> bytes:
    classes, features = list(monitor.class_index.names), monitor.features
    histograms = {}
    for title, shift, h, bins, own in _histograms(monitor, np.arange(len(classes))):
        if title in ("labels", "predictions") or features.is_fitted[h]:
            used = shift.rhythm.hours[h] != UNSET
            arrays = _plain(shift, h) | own | {"rhythm": shift.rhythm.counts[h, used][:, bins]}
            arrays |= {"blocks": shift.blocks[h][:, bins], "reference": shift.reference[h, bins]}
            alarms = list(shift.alarms[shift.owners[h]])[-_ALARMS:]
            histograms[title] = _Histogram({k: a.tobytes() for k, a in arrays.items()}, alarms)
    concept, recent = monitor.concept, monitor.recent
    stored = _StoredMonitor(
        classes,
        histograms,
        monitor.predictions.version,
        list(concept.losses),
        concept.loss_before,
        list(concept.alarms)[-_ALARMS:],
        recent.rows.tobytes(),
        recent.shares[: len(classes)].tolist(),
        recent.last_time,
        monitor.last_verdicts[:2],  # the flow of events is each process's own
    )
    return _FRAME.seal(zstd.compress(msgspec.msgpack.encode(stored), 1))


def load(monitor: Monitor, data: bytes) -> None:
    """Counters stay as they are, since they count this process's own work."""
    try:
        _load(
            monitor, msgspec.msgpack.decode(zstd.decompress(_FRAME.open(data)), type=_StoredMonitor)
        )
    except (msgspec.DecodeError, zstd.ZstdError, ValueError, KeyError, IndexError) as error:
        raise FormatError(f"the {_FRAME.noun} is damaged: {error}") from None


def _load(monitor: Monitor, stored: _StoredMonitor) -> None:
    codes = np.array(list(map(monitor.class_index.one, stored.classes)), np.int64)
    for title, shift, h, bins, own in _histograms(monitor, codes):
        if (found := stored.histograms.get(title)) is None:
            continue
        for name, view in (_plain(shift, h) | own).items():
            view[...] = np.frombuffer(found.arrays[name], view.dtype).reshape(view.shape)
        used = np.flatnonzero(shift.rhythm.hours[h] != UNSET)
        for name, target, rows in (
            ("rhythm", shift.rhythm.counts[h], used),
            ("blocks", shift.blocks[h], np.arange(3)),
            ("reference", shift.reference[h : h + 1], np.arange(1)),
        ):
            counts = np.frombuffer(found.arrays[name], target.dtype).reshape(len(rows), len(bins))
            target[rows], target[np.ix_(rows, bins)] = 0, counts
        shift.alarms[shift.owners[h]].clear()
        shift.alarms[shift.owners[h]].extend(found.alarms)
        shift.resume()
    concept, recent = monitor.concept, monitor.recent
    monitor.predictions.version, concept.loss_before = stored.model_version, stored.loss_before
    concept.resume(stored.losses)
    concept.alarms.clear()
    concept.alarms.extend(stored.rises)
    recent.rows = np.frombuffer(stored.recent).reshape(-1, 3).copy()
    recent.rows[:, 0] = codes[recent.rows[:, 0].astype(int)]
    recent.shares[:], recent.shares[codes], recent.last_time = 0, stored.shares, stored.last_label
    monitor.last_verdicts[: len(stored.verdicts)] = stored.verdicts


def _histograms(
    monitor: Monitor, classes: Any
) -> list[tuple[str, Shift, int, Any, dict[str, Any]]]:
    """Each one's title, where it is, which of its bins are stored, and what else belongs to it."""
    features, found = monitor.features, []
    for h, title in enumerate(features.titles):
        own = {"bins": features.bins.of(h), "growth": features.growth.state[h : h + 1]}
        own["fitted"] = features.is_fitted[h : h + 1]
        found.append((title, features.shift, h, np.arange(BINS), own))
    found.append(("labels", monitor.labels.shift, 0, classes, {}))
    return [*found, ("predictions", monitor.predictions.shift, 0, classes, {})]


def _plain(shift: Shift, h: int) -> dict[str, NDArray[Any]]:
    rhythm = shift.rhythm
    return {
        "watch": shift.watches[h : h + 1],
        "hours": rhythm.hours[h],
        "born": rhythm.born[h : h + 1],
    }
