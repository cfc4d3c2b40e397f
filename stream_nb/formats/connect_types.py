"""Logical types, such as decimals and times, and the names that Kafka Connect and Debezium use."""

from typing import Any

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."

DECIMAL = _CONNECT + "Decimal"
VARIABLE_DECIMAL = _DEBEZIUM + "data.VariableScaleDecimal"
_MAX_DECIMAL_BYTES, _MAX_SCALE = 128, 1_000

Unit = tuple[int, int]  # to milliseconds: multiply by the first, and divide by the second
DAYS, MILLISECONDS, MICROSECONDS, NANOSECONDS = (86_400_000, 1), (1, 1), (1, 1_000), (1, 1_000_000)
TIME_UNITS: dict[str, Unit] = {
    _CONNECT + "Date": DAYS,
    _CONNECT + "Timestamp": MILLISECONDS,
    _DEBEZIUM + "time.Date": DAYS,
    _DEBEZIUM + "time.Timestamp": MILLISECONDS,
    _DEBEZIUM + "time.MicroTimestamp": MICROSECONDS,
    _DEBEZIUM + "time.NanoTimestamp": NANOSECONDS,
}

# What a change event adds to its row, under the names that Debezium gives them when it flattens.
OPERATION, CHANGED_AT = "__op", "__source_ts_ms"
DELETE = "d"


class Milliseconds(int):
    """A time whose schema gave its unit, so that `events.time_format` does not apply."""


def in_milliseconds(counts: Any, unit: Unit) -> Any:
    """Of an integer or an array of them. What is finer is cut off."""
    times, parts = unit
    return counts * times // parts


def decimal(unscaled: bytes, scale: int) -> int | float | str:
    """A whole one may be an id, so it stays exact: past 63 bits, as text."""
    if len(unscaled) > _MAX_DECIMAL_BYTES or abs(scale) > _MAX_SCALE:
        raise ValueError("a decimal is too long")
    digits = int.from_bytes(unscaled, signed=True)
    if scale:
        return float(f"{digits}e{-scale}")
    return digits if digits.bit_length() < 64 else str(digits)
