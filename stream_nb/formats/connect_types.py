"""The logical types of Kafka Connect and Debezium, by the names that their schemas give them."""

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."

DECIMAL = _CONNECT + "Decimal"
VARIABLE_DECIMAL = _DEBEZIUM + "data.VariableScaleDecimal"

# To milliseconds: multiply by the first, and divide by the second.
DAYS, MILLISECONDS, MICROSECONDS, NANOSECONDS = (86_400_000, 1), (1, 1), (1, 1_000), (1, 1_000_000)
TIME_UNITS = {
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
