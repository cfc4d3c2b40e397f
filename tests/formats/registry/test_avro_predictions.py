"""Predictions are written byte for byte as fastavro writes them."""

import math
from io import BytesIO
from types import SimpleNamespace

import fastavro
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from stream_nb.formats.predictions import Prediction
from stream_nb.formats.reasons import NamedEvidence
from stream_nb.formats.registry.avro.avro_predictions import SCHEMA, avro_encoder

PREFIX = b"\0\0\0\1\2"
encode = avro_encoder(SimpleNamespace(register=lambda subject, schema: 258), ["scores"])

texts = st.text(max_size=5) | st.text(min_size=64, max_size=70)
numbers, longs = st.floats(allow_nan=False, allow_infinity=False), st.integers(-(2**63), 2**63 - 1)
scalars = st.none() | st.booleans() | longs | st.integers(2**63, 2**64 - 1) | numbers | texts
values = scalars | st.lists(scalars, max_size=3)
reasons = st.builds(
    NamedEvidence,
    texts,
    scalars | st.lists(values, max_size=2),
    numbers,
    st.none() | texts,
    st.none() | st.lists(texts, max_size=3),
)
predictions = st.builds(
    Prediction,
    id=texts,
    status=texts,
    prediction=st.none() | texts,
    probabilities=st.dictionaries(texts, numbers, max_size=3),
    model=texts,
    model_version=longs,
    time=st.none() | longs,
    label=st.none() | texts,
    reasons=st.none() | st.lists(reasons, max_size=3),
    base_log_odds=st.none() | numbers,
    fields=st.none() | st.dictionaries(texts, values, max_size=3),
    holdout=st.booleans(),
)


@given(st.lists(predictions, max_size=2))
def test_the_bytes_are_those_of_fastavro(batch):
    expected = []
    for prediction in batch:
        row, out = asdict(prediction), BytesIO()
        row["reasons"] = row["reasons"] and list(map(asdict, row["reasons"]))
        fastavro.schemaless_writer(out, SCHEMA, row | {"holdout": row["holdout"] or None})
        expected.append(PREFIX + out.getvalue())
    assert encode(batch) == expected


def test_a_numeric_id_is_text_and_a_missing_number_is_null():
    [value] = encode([Prediction(7.0, "ok", None, {}, "churn", 1, fields={"spend": math.nan})])
    row = fastavro.schemaless_reader(BytesIO(value.removeprefix(PREFIX)), SCHEMA)
    assert (row["id"], row["fields"]) == ("7", {"spend": None})
