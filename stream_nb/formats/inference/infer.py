"""From a file to the plan of a config: its label, id, time, features and classes."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import get_args

import numpy as np

from stream_nb.columns.batch import MAX_ID_LENGTH
from stream_nb.columns.rows import Kind
from stream_nb.columns.times import to_milliseconds
from stream_nb.columns.values import MISSING_WORDS, fold, meaning
from stream_nb.config import MAX_FEATURES
from stream_nb.errors import ConfigError
from stream_nb.formats.files import reader
from stream_nb.formats.files.reader import FileRows
from stream_nb.formats.files.rejects import Rejects
from stream_nb.formats.files.source import FileError, locate
from stream_nb.formats.files.table import Table, listed
from stream_nb.formats.inference import kinds
from stream_nb.formats.inference.kinds import Verdict, is_field_name
from stream_nb.formats.inference.leaks import find_leak
from stream_nb.formats.inference.sample import Sample, Sampler, too_many_classes
from stream_nb.model.kind_inference import ENOUGH_ROWS, named_like_an_id, words_of

_EVENT_TIME_WORDS = {"event", "observed", "occurred", "scored", "time", "timestamp", "ts"}


@dataclass(slots=True)
class Inference:
    label: str
    id: str | None
    time: str | None
    features: dict[str, Verdict]
    left_out: dict[str, str]  # with the reason
    classes: dict[str, int]  # with their rows
    placeholders: list[str]  # labels that stand for no class
    sample: Sample
    is_sorted: bool  # by class


def infer(
    path: Path,
    label: str,
    id_field: str | None,
    columns: str | None,
    watch: Callable[[Iterator[FileRows]], Iterator[FileRows]],
    tell: Callable[[str], None],
) -> Inference:
    """Read the whole file through `watch`, and `tell` of the rows that cannot be read."""
    source = reader.open_file(path, list(filter(None, [label, id_field])), columns)
    if not isinstance(source, Table):
        return _plan(path, _sample(path, watch(source), label, tell), label, id_field)
    places, unusable = _usable_columns(source)
    label = _spelled_as_in(source, places, label)
    id_field = id_field and _spelled_as_in(source, places, id_field)
    sample = _sample(path, watch(reader.read_table(source, places, ())), label, tell)
    sample.columns = {name: sample.columns.get(name, {}) for name in places}
    sample.is_table, sample.unusable = True, unusable
    plan = _plan(path, sample, label, id_field)
    numbers = [name for name, verdict in plan.features.items() if verdict.role == "numeric"]
    reader.number_styles(
        source, {name: places[name] for name in numbers}
    )  # refuses what replay would
    return plan


def _usable_columns(table: Table) -> tuple[dict[str, int], dict[str, str]]:
    places, unusable = {}, {}
    names = Counter(table.names)
    for column, name in enumerate(table.names[: table.width]):
        if names[name] == 1 and name:
            places[name] = column
        elif name or any(row[column] for row in table.head.values()):
            why = f"another column is also named {name}" if name else "has no name"
            unusable[f"column {column + 1}"] = why
    return places, unusable


def _spelled_as_in(table: Table, places: dict[str, int], name: str) -> str:
    column = table.place([name]).get(name)
    if column is None or table.names[column] not in places:
        raise ConfigError(f"{table.path} has no column {name}.\nIts columns are {listed(places)}")
    return table.names[column]


def _sample(
    path: Path, chunks: Iterator[FileRows], label: str, tell: Callable[[str], None]
) -> Sample:
    if not is_field_name(label):
        raise ConfigError(f"{label} cannot be the label: {kinds.BAD_NAME}")
    sampler, rejects = Sampler(label), Rejects([path], tell)
    for batch in reader.in_file_order(chunks):
        rejects.count(batch)
        rejects.add(batch, sampler.add(batch))
    rejects.finish()
    return sampler.sample()


def _plan(path: Path, sample: Sample, label: str, id_field: str | None) -> Inference:
    _check_roles(path, sample, label, id_field)
    placeholders = [name for name in sample.classes if fold(name) in MISSING_WORDS]
    if len(sample.classes) - len(placeholders) < 2:
        placeholders = []
    cells = sample.columns.get(label, {})
    labels = {row: meaning(cell) for row, cell in cells.items() if cell not in placeholders}
    verdicts = {}
    for name, column in sample.columns.items():
        if name not in (label, id_field):
            verdict = kinds.judge(name, sample)
            leak = find_leak(column, labels, verdict.role == "numeric")
            verdicts[name] = Verdict("unused", leak) if leak else verdict
    id_field = id_field or _choose_id(sample, verdicts)
    time = _choose_time(sample, verdicts)
    for name, (role, note) in verdicts.items():
        if role in ("id", "time") and len(sample.columns[name]) < sample.size:
            verdicts[name] = Verdict("unused", f"{note} (some rows lack it, so not events.{role})")
    usable = [name for name, verdict in verdicts.items() if verdict.role in get_args(Kind)]
    for name in usable[MAX_FEATURES:]:
        verdicts[name] = Verdict("unused", f"is past the limit of {MAX_FEATURES:,} features")
    features = {name: verdicts.pop(name) for name in usable[:MAX_FEATURES]}
    left_out = {
        name: v.note for name, v in verdicts.items() if name not in (id_field, time)
    } | sample.unusable
    if not features:
        reasons = "".join(f"\n  {name}: {why}" for name, why in list(left_out.items())[:25])
        raise FileError(path, f"no column can be a feature{reasons}")
    classes = {name: n for name, n in sorted(sample.classes.items()) if name not in placeholders}
    is_sorted = 1 < len(list(groupby(labels.values()))) <= min(2 * len(classes), len(labels) / 10)
    return Inference(
        label, id_field, time, features, left_out, classes, placeholders, sample, is_sorted
    )


def _check_roles(path: Path, sample: Sample, label: str, id_field: str | None) -> None:
    if id_field == label:
        raise ConfigError("--id and --label must name different columns")
    if id_field and not is_field_name(id_field):
        raise ConfigError(f"{id_field} cannot be the id: {kinds.BAD_NAME}")
    for name, is_found in ((label, sample.classes), (id_field, sample.columns.get(id_field or ""))):
        if name and not is_found:
            raise ConfigError(
                f"no row of {locate(path)} has a value for {name}.\n"
                f"Its fields are {listed(sample.columns, 100)}"
            )
    if len(sample.classes) > max(ENOUGH_ROWS, sum(sample.classes.values()) / 2):
        raise too_many_classes(label, f"{len(sample.classes):,}")


def _complete(sample: Sample, verdicts: dict[str, Verdict], role: str) -> list[str]:
    """A row without its id or time is rejected, so only a column without gaps will do."""
    names = [name for name, verdict in verdicts.items() if verdict.role == role]
    return [name for name in names if len(sample.columns[name]) == sample.size]


def _choose_id(sample: Sample, verdicts: dict[str, Verdict]) -> str | None:
    """An id is copied into predictions, so a column that is merely unique must come first."""
    first = next(iter(sample.columns))
    names = [
        name
        for name in _complete(sample, verdicts, "id")
        if (named_like_an_id(name) or name == first)
        and max(map(len, sample.columns[name].values())) <= MAX_ID_LENGTH
    ]
    return min(names, key=lambda name: not named_like_an_id(name), default=None)


def _choose_time(sample: Sample, verdicts: dict[str, Verdict]) -> str | None:
    """The event's own time goes by such a name, or runs in order. A birth date does neither."""
    names = _complete(sample, verdicts, "time")
    named = [name for name in names if words_of(name.split(".")[-1])[0] in _EVENT_TIME_WORDS]
    times = {name: to_milliseconds(list(sample.columns[name].values())) for name in names}
    ordered = [name for name in names if (np.diff(times[name]) >= 0).all()]
    return next(iter(named + ordered), None)
