"""A model as bytes."""

import dataclasses

import msgspec
import numpy as np

from stream_nb.errors import ConfigError, FormatError
from stream_nb.model import arrays, upkeep
from stream_nb.model.framing import Frame
from stream_nb.model.kernel.counts import index
from stream_nb.model.model import Model
from stream_nb.model.rows import Schema
from stream_nb.model.settings import Settings

FRAME = Frame("snapshot", b"SNBM", 1)


def _views(model):
    s, layout = model.state, model.layout
    names = [*layout.names, ""]
    views = {f"|{n}": getattr(s.tally, n) for n in ("unit", "examples", "mass")}
    for n in ("version", "known", "run_class", "run_surprise", "run_step"):
        views[f"|{n}"] = s.tally.scalars[n]
    views["|bias"], views["|bias_energy"] = s.weights.bias, s.weights.bias_energy
    for f, name in enumerate(layout.names):
        views[f"{name}|influence"] = s.tally.influence[f : f + 1]
    for f in layout.numeric:
        for n, a in s.moments._asdict().items():
            views[f"{names[f]}|{n}"] = a[:, 2 * f : 2 * f + 2]
    for p, (f, role) in enumerate(layout.pieces):
        views[f"{names[f]}|{role}.weight"] = s.weights.value[2 * p : 2 * p + 2]
        views[f"{names[f]}|{role}.energy"] = s.weights.energy[2 * p : 2 * p + 2]
    for t, (f, role) in enumerate(layout.tables):
        for n in ("keys", "names", "counts"):
            views[f"{names[f]}|{role}.{n}"] = getattr(s.tables, n)[upkeep.entries_of(s.tables, t)]
        for n in ("totals", "evicted"):
            views[f"{names[f]}|{role}.{n}"] = getattr(s.tables, n)[t : t + 1]
    return views


def dumps(model: Model) -> bytes:
    views = {name: view.tobytes() for name, view in _views(model).items()}
    body = (model.schema.kinds, dataclasses.asdict(model.settings), model.classes, views)
    return FRAME.seal(msgspec.msgpack.encode(body))


def loads(data: bytes, schema: Schema | None = None, settings: Settings | None = None) -> Model:
    try:
        kinds, stored, classes, views = msgspec.msgpack.decode(
            FRAME.open(data), type=tuple[dict[str, str], Settings, list[str], dict[str, bytes]]
        )
    except msgspec.DecodeError as error:
        raise FormatError(f"the snapshot is damaged: {error}") from None
    model = Model(schema or Schema(kinds), settings or stored)
    if model.settings.mode != stored.mode:
        raise ConfigError(
            f"model.mode is {model.settings.mode}, but the stored model is {stored.mode}"
        )
    for name, kind in model.schema.kinds.items():
        if kinds.get(name, kind) != kind:
            raise ConfigError(
                f"features.{name} is {kind}, but the stored model has it as {kinds[name]}"
            )
    model.add_classes(classes)
    layout = model.layout
    held = [len(views.get(f"{layout.names[f]}|{role}.keys", b"")) // 8 for f, role in layout.tables]
    tables = arrays.empty_tables(layout.caps, [upkeep.room_for(n) for n in held], len(classes))
    tables.held[:] = held
    model.state = model.state._replace(tables=tables)
    for name, view in _views(model).items():
        if name in views:
            view[...] = np.frombuffer(views[name], view.dtype).reshape(view.shape)
    for table in range(len(held)):
        index(tables, table)
    model.state = upkeep.tidy(model.state)
    return model
