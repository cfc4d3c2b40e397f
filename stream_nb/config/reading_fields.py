"""Each field of an event is read in one way, whichever keys name it."""

from collections.abc import Mapping

from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Kind
from stream_nb.columns.values import COERCE
from stream_nb.config.features_config import Feature


def source_kinds(features: Mapping[str, Feature], label: str | None) -> dict[str, Kind]:
    """The fields that the features are made from."""
    kinds: dict[str, Kind] = {}
    for name, feature in features.items():
        if not (field := feature.field if feature.aggregate else name):
            continue
        if field == label:
            verb = "reads" if feature.aggregate else "is"
            raise ValueError(f"features.{name} {verb} the label, so it is no feature")
        if kinds.setdefault(field, feature.kind) != feature.kind:
            raise ValueError(
                f"features.{name} reads {field} as {feature.kind}, "
                f"but another feature reads it as {kinds[field]}"
            )
    return kinds


def check_fields(fields: Fields) -> None:
    kinds = fields.kinds
    if fields.weight and (kinds[fields.weight] != "numeric" or fields.weight == fields.label):
        raise ValueError(f"events.weight: {fields.weight} is also read as other than a number")
    for key, where in fields.filters.items():
        for field, values in where.items():
            if field == fields.label or kinds[field] == "text":
                role = "the label" if field == fields.label else "a text feature"
                raise ValueError(f"{key}.{field}: a filter cannot test {role}")
            for value in values:
                try:
                    COERCE[kinds[field]](value)
                except ValueError as error:
                    raise ValueError(
                        f"{key}.{field}: the field is {kinds[field]}, but {value!r} {error}"
                    ) from None
