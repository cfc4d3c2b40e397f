"""An Avro schema as a graph of types, and what each type's values mean.

The libraries get a bare schema of the same encoding, with no logical types, enums or maps. They
would disagree on those, and a date out of range in a field that is not read would fail its record.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from stream_nb.formats import connect_types as logical
from stream_nb.formats.registry.readers import spelled

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_UNITS = {
    "date": logical.DAYS,
    **dict.fromkeys(("timestamp-millis", "local-timestamp-millis"), logical.MILLISECONDS),
    **dict.fromkeys(("timestamp-micros", "local-timestamp-micros"), logical.MICROSECONDS),
    **dict.fromkeys(("timestamp-nanos", "local-timestamp-nanos"), logical.NANOSECONDS),
    **logical.TIME_UNITS,
}


@dataclass(eq=False)
class AvroType:
    kind: str  # a primitive, record, enum, fixed, array or union
    children: dict[str, AvroType] = field(default_factory=dict)  # fields, branches or the items
    size: int = 0  # of a fixed
    symbols: tuple[str, ...] = ()
    unit: logical.Unit | None = None
    convert: Callable[[Any], Any] | None = None  # applied last

    @cached_property
    def optional(self) -> AvroType | None:
        """Of a union of null and one other type, that type."""
        others = [child for child in self.children.values() if child.kind != "null"]
        is_pair = self.kind == "union" and len(self.children) == 2 and len(others) == 1
        return others[0] if is_pair else None

    @cached_property
    def is_plain(self) -> bool:
        """Whether the library's value needs no change."""
        inner = self.optional or self
        return inner.kind in PRIMITIVES and not inner.convert

    def read(self, value: Any) -> Any:
        """From the value that a library made with the bare schema."""
        if value is None or self.is_plain:
            return value
        if self.optional:
            return self.optional.read(value)
        if self.kind == "union":
            [(branch, value)] = value.items()
            return self.children[branch].read(value)
        if self.kind == "array":
            value = list(map(self.children["items"].read, value))
        elif self.kind == "record":
            for name, child in self._to_read:
                value[name] = child.read(value[name])
        return self.convert(value) if self.convert else value

    @cached_property
    def _to_read(self) -> list[tuple[str, AvroType]]:
        return [(name, child) for name, child in self.children.items() if not child.is_plain]


def parse(schema: Any, references: Iterable[Any] = ()) -> AvroType:
    """Each of the `references` comes after those that it uses."""
    named: dict[str, AvroType] = {}
    for reference in references:
        _parse(reference, "", named)
    return _parse(schema, "", named)


def bare(avro: AvroType, names: dict[AvroType | int, str], expand: bool) -> Any:
    """A record is written in full only once, unless `expand`. `names` starts empty.

    Each branch of a union becomes a record, which adds no byte and tells which it was.
    """

    def new(kind: str, **parts: Any) -> dict[str, Any]:
        names[len(names)] = name = f"t{len(names)}"
        return {"type": kind, "name": name, **parts}

    def record(of: AvroType | None, children: dict[str, AvroType]) -> Any:
        made = new("record")
        if of and not expand:
            names[of] = made["name"]
        fields = [{"name": name, "type": bare(t, names, expand)} for name, t in children.items()]
        return made | {"fields": fields}

    if avro.kind == "record":
        return names.get(avro) or record(avro, avro.children)
    if avro.optional:
        return [bare(child, names, expand) for child in avro.children.values()]
    if avro.kind == "union":
        return [record(None, {name: child}) for name, child in avro.children.items()]
    if avro.kind == "array":
        return {"type": "array", "items": bare(avro.children["items"], names, expand)}
    if avro.kind == "fixed":
        return new("fixed", size=avro.size)
    return "int" if avro.kind == "enum" else avro.kind


def _parse(schema: Any, space: str, named: dict[str, AvroType]) -> AvroType:
    if isinstance(schema, list):
        branches = {f"b{n}": _parse(branch, space, named) for n, branch in enumerate(schema)}
        if any(branch.kind == "union" for branch in branches.values()):
            raise ValueError("a union holds a union")
        return AvroType("union", branches)
    schema = {"type": schema} if isinstance(schema, str) else schema
    kind = schema["type"]
    if not isinstance(kind, str):
        return _parse(kind, space, named)
    if kind in PRIMITIVES:
        return _with_meaning(AvroType(kind), schema)
    if kind == "array":
        return AvroType(kind, {"items": _parse(schema["items"], space, named)})
    if kind == "map":
        entry = {"key": AvroType("string"), "value": _parse(schema["values"], space, named)}
        return AvroType("array", {"items": AvroType("record", entry)}, convert=_as_map)
    if kind not in ("record", "error", "enum", "fixed"):
        return named.get(f"{space}.{kind}") or named[kind]
    space = schema["name"].rpartition(".")[0] or schema.get("namespace", space) or ""
    name = f"{space}.{schema['name'].rpartition('.')[2]}".lstrip(".")
    made = named[name] = AvroType("record" if kind == "error" else kind)
    if kind == "enum":
        made.symbols = tuple(map(str, schema["symbols"]))
        made.convert = made.symbols.__getitem__
    elif kind == "fixed":
        if not 0 <= (size := int(schema["size"])) < 2**31:
            raise ValueError("a fixed has a wrong size")
        made.size = size
    else:
        made.children = {str(f["name"]): _parse(f["type"], space, named) for f in schema["fields"]}
        if len(made.children) < len(schema["fields"]):
            raise ValueError("two fields share a name")
        if name == logical.VARIABLE_DECIMAL:
            made.children["value"].convert = None
            made.convert = lambda parts: logical.decimal(parts["value"], parts["scale"])
    return _with_meaning(made, schema)


def _with_meaning(avro: AvroType, schema: dict[str, Any]) -> AvroType:
    meaning = schema.get("logicalType") or schema.get("connect.name")
    if avro.kind in ("int", "long") and (unit := _UNITS.get(str(meaning))):
        avro.unit = unit
        avro.convert = lambda count: logical.Milliseconds(logical.in_milliseconds(count, unit))
    elif avro.kind in ("bytes", "fixed"):
        avro.convert = spelled
        if meaning in ("decimal", logical.DECIMAL):
            scale = schema.get("scale", schema.get("connect.parameters", {}).get("scale", 0))
            avro.convert = partial(logical.decimal, scale=int(scale))
        elif meaning == "uuid" and avro.size == 16:
            avro.convert = lambda data: str(UUID(bytes=data))
    return avro


def _as_map(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {entry["key"]: entry["value"] for entry in entries}
