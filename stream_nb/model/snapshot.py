"""A model as bytes: a frame around MessagePack."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from stream_nb.columns.framing import Buffer, Frame, msgpack_parts
from stream_nb.columns.rows import MISSING, Kind, Schema
from stream_nb.columns.values import Scalar, fold
from stream_nb.errors import ConfigError, FormatError
from stream_nb.model import statistics
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model
from stream_nb.model.settings import Mode, Settings
from stream_nb.model.statistics import Statistics
from stream_nb.model.tokenizers import Tokenizer

FRAME = Frame("snapshot", b"SNBM", 2)
_FORMAT_1 = replace(FRAME, version=1)  # has no `tokenizers`; earlier releases read no other


class Snapshot(msgspec.Struct, omit_defaults=True):
    kinds: dict[str, Kind]
    settings: dict[str, Any]
    classes: list[str]  # the order of every statistic's class axis
    class_values: dict[str, Scalar]
    statistics: Statistics
    tokenizers: dict[str, Tokenizer] = {}  # of the texts that have words, unless it is `sklearn`


def dumps(model: Model, rows_from: int | None = None) -> bytes:
    """By default without the replay buffer, whose rows are real examples.

    `rows_from` keeps those that were learned when `model.version` was at least that. With 0, the
    snapshot goes on learning exactly as `model` does.
    """
    stored = _snapshot(model, rows_from)
    return (FRAME if stored.tokenizers else _FORMAT_1).seal(*msgpack_parts(stored))


def loads(data: Buffer, schema: Schema | None = None, settings: Settings | None = None) -> Model:
    """Open a snapshot, by default with the features and settings that it was saved with.

    Features match by name: a new one starts empty, and one that `schema` lacks is dropped.
    """
    body = FRAME.open(data)
    try:
        stored = msgspec.msgpack.decode(body, type=Snapshot)
        _check_sense(stored, len(body))
        own = Settings.model_validate(stored.settings)
        schema, settings = schema or Schema(stored.kinds), settings or own
        # A model that has learned nothing suits any other features.
        kinds = {n: kind for n, kind in stored.kinds.items() if stored.classes or n in schema.kinds}
        check_fit(kinds, own.mode, schema, settings)
        return _model(stored, schema, settings)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise FormatError(f"the snapshot is damaged: {error}") from None


def with_features(model: Model, schema: Schema) -> Model:
    """What saving `model` and opening it with `schema` gives."""
    return _model(_snapshot(model, rows_from=0), schema, model.settings)


def _snapshot(model: Model, rows_from: int | None) -> Snapshot:
    found = statistics.extract(model.state, model.layout, rows_from)
    settings = model.settings.model_dump()
    empty = model.without_words()
    tokenizers: dict[str, Tokenizer] = {
        n: t for n, t in model.tokenizers.items() if t != "sklearn" and n not in empty
    }
    kinds = model.schema.kinds
    return Snapshot(kinds, settings, model.classes, model.class_values, found, tokenizers)


def check_fit(kinds: dict[str, Kind], mode: Mode, schema: Schema, settings: Settings) -> None:
    """Refuse a config that cannot carry on from what was stored with these kinds and this mode."""
    if settings.mode != mode:
        raise ConfigError(
            f"model.mode is {settings.mode}, but the stored model is {mode}, and "
            "the two keep different statistics; set it back, or start a model under a new name"
        )
    if kinds and schema.kinds and kinds.keys().isdisjoint(schema.kinds):
        raise ConfigError(
            f"the stored model has no feature in common with the config: it reads "
            f"{_some(list(kinds))}, and the config has {_some(list(schema.kinds))}"
        )
    for name, kind in schema.kinds.items():
        if kinds.get(name, kind) != kind:
            raise ConfigError(
                f"features.{name} is {kind}, but the stored model learned it as {kinds[name]}; "
                f"write `{name}: {kinds[name]}` in the config, or train another model: under a "
                f"new name, or in Python with kinds={ {name: kind} }"
            )


def check_classes(stored: Sequence[str], expected: Sequence[str], whose: str) -> None:
    """Refuse a model that predicts something else. Either side may know only some classes.

    `whose` says where `expected` comes from, such as "model.classes" or "the running model".
    """
    extra, lacking = _outside(stored, expected), _outside(expected, stored)
    if extra and lacking:
        raise ConfigError(
            f"the stored model has other classes than {whose}: only it has {_some(extra)}, "
            f"and only {whose} has {_some(lacking)}"
        )


def _outside(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    codes = Classes(classes).codes(names)
    return [name for name, code in zip(names, codes, strict=True) if code == MISSING]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def _model(stored: Snapshot, schema: Schema, settings: Settings) -> Model:
    model = Model(schema, settings, stored.classes)
    model.class_values = stored.class_values
    model.state = statistics.restore(model.state, model.layout, stored.statistics)
    for name in {*schema.text} - {*model.without_words()}:
        model.tokenizers[name] = stored.tokenizers.get(name, "sklearn")
    return model


def _check_sense(stored: Snapshot, size: int) -> None:
    classes = stored.classes
    if stored.kinds.keys() != stored.statistics.features.keys():
        raise ValueError("its features and their statistics differ")
    # Room is made for each class of each feature, which must not dwarf the bytes that ask for it.
    if 8 * len(classes) * (len(stored.kinds) + 1) > size or len(set(map(fold, classes))) < len(
        classes
    ):
        raise ValueError("its classes repeat, or lack statistics")
