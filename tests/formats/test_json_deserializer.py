import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.columns.batch import NO_TIME
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.model import snapshot
from stream_nb.service.sender import Sender
from tests.support.cluster import merged
from tests.support.events import SETTINGS, event, process

CONFIG = Config.model_validate(SETTINGS)
DECODER = JsonDeserializer(CONFIG.event_fields)
GOOD = json.dumps(event(1)).encode()


def config(**changes):
    return Config.model_validate(merged(SETTINGS, changes))


def read(*values, decoder=DECODER, **columns):
    """Each record as a dict of what was read, or as its rejection."""
    values = [json.dumps(v).encode() if isinstance(v, dict) else v for v in values]
    batch = decoder.deserialize(Records(values, lambda at: at + 1, **columns))
    events, rejections = batch.events, batch.rejections
    found = {rejection.position: rejection for rejection in rejections}
    rows, names = events.examples.rows, [*events.examples.names, None]
    for row, at in enumerate(events.positions):
        found[at] = {
            "id": events.ids[row],
            "numbers": [None if math.isnan(x) else x for x in rows.numbers[row]],
            "names": [[*rows.values, None][code] for code in rows.codes[row]],
            "texts": rows.texts[row].tolist(),
            "label": names[events.examples.labels[row]],
            "time": events.times[row],
        }
    return [found.get(at) for at in range(len(values))]


def with_x(text):
    return b'{"id": "a", "plan": "b", "x": %s}' % text.encode()


@pytest.mark.parametrize("text", ["null", "NaN", '" "', '""', '"?"', '"NA"', '"NaN"', '"null"'])
def test_a_missing_number_leaves_the_other_features(text):
    [row] = read(with_x(text))
    assert (row["numbers"], row["names"]) == ([None], ["b", None])


@pytest.mark.parametrize("text", ["12", "12.0", '"12"', '" 12 "', '"+1.2e1"', '"012"'])
def test_a_number_in_a_string_is_a_number(text):
    assert read(with_x(text))[0]["numbers"] == [12]


@pytest.mark.parametrize(
    "text",
    [
        "1e999",
        "-2e100",
        "Infinity",
        '"inf"',
        '"abc"',
        '"B88="',
        '"1_0"',
        "[1]",
        "{}",
        "true",
        "9" * 400,
    ],
)
def test_anything_else_in_a_numeric_field_is_rejected_by_name(text):
    [rejection] = read(with_x(text))
    assert (rejection.reason, rejection.detail[:2]) == ("bad_feature", "x ")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (GOOD[:-1], "invalid_json"),
        (b"", "invalid_json"),
        (GOOD + GOOD, "invalid_json"),
        (GOOD[:-1] + b', "unread": "\xff"}', "invalid_json"),
        (b"[%s]" % GOOD, "not_an_object"),
        (b"null", "not_an_object"),
        (GOOD[:-1] + b', "unread": ' + b"[" * 64 + b"]" * 64 + b"}", "too_deep"),
        (b"[" * 200_000, "too_deep"),
        (GOOD[:-1] + b', "unread": "' + b"a" * 600_000 + b'"}', "too_large"),
        (b"\0\0\0\0\x01" + GOOD, "schema_registry"),
        (b"\0\0\0\0\xf1\x02\xfe", "schema_registry"),
        ({"id": "a", "other": 1}, "no_features"),
        ({"x": 1}, "bad_id"),
        ({"x": 1, "id": ""}, "bad_id"),
        ({"x": 1, "id": "a" * 1_025}, "bad_id"),
        ({"x": 1, "id": "a", "y": ["no"]}, "bad_label"),
        ({"x": 1, "id": "a", "y": "n" * 129}, "bad_label"),
        ({"x": 1, "id": "a", "app": "maybe"}, "bad_feature"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_record_is_rejected_once_and_its_neighbours_are_read(value, reason):
    before, rejection, after = read(GOOD, value, GOOD)
    assert rejection.reason == reason
    assert before == after == read(GOOD)[0]


def test_brackets_in_text_and_side_by_side_are_not_nesting():
    note = '\\"[{' * 100
    assert read(event(1) | {"note": note, "unread": [[]] * 100})[0]["texts"] == [note]


def test_names_match_without_case_spaces_or_json_type():
    plans = [1, 1.0, "1", " 1.0", "Gold ", "GOLD", True, "1.10", 10**30, " ", "NA"]
    rows = read(*({"id": "a", "x": 1, "plan": plan, "y": plan} for plan in plans))
    rest = ["true", "1.10", str(10**30), None]
    assert [row["names"][0] for row in rows] == ["1"] * 4 + ["gold"] * 2 + [*rest, "na"]
    assert [row["label"] for row in rows] == ["1"] * 4 + ["Gold", "GOLD", *rest, None]


def test_a_declared_class_is_a_label_though_it_is_named_like_none():
    decoder = JsonDeserializer(CONFIG.event_fields._replace(classes=("EU", "na")))
    rows = read(*({"id": "a", "x": 1, "y": y} for y in ("NA", "N/A")), decoder=decoder)
    assert [row["label"] for row in rows] == ["NA", None]


def test_an_accent_matches_however_it_is_composed():
    rows = read(*({"id": "a", "plan": plan} for plan in ("CAF\u00c9", "cafe\u0301")))
    assert [row["names"][0] for row in rows] == ["caf\u00e9"] * 2


def test_the_spellings_of_a_binary_feature():
    flags = [True, "Yes", 1, "1.0", False, " NO", 0.0, "false", "?", None]
    rows = read(*({"id": "a", "x": 1, "app": flag} for flag in flags))
    assert [row["names"][1] for row in rows] == ["true"] * 4 + ["false"] * 4 + [None] * 2


def test_dotted_paths_read_an_envelope_or_a_flat_key_and_a_delete_teaches_nothing():
    paths = {"id": "payload.key", "label": "payload.after.y"}
    features = {"payload.after.x": "numeric", "payload.after.note": "text"}
    decoder = JsonDeserializer(Config(events=paths, features=features).event_fields)
    nested, flat, coerced, delete = read(
        {"payload": {"key": 7, "after": {"x": 1, "note": "a", "y": "no"}}},
        {
            "payload.key": 7,
            "payload.after.x": 1,
            "payload.after.note": "a",
            "payload.after.y": "no",
        },
        {"payload": {"key": 7, "after": {"x": " 1", "note": "a", "y": "no"}}},
        {"payload": {"key": 7, "before": {"x": 1, "y": "no"}, "after": None}},
        decoder=decoder,
    )
    assert nested == flat == coerced
    assert (nested["id"], nested["numbers"], nested["texts"], nested["label"]) == (
        7,
        [1],
        ["a"],
        "no",
    )
    assert delete.reason == "no_features"


def test_the_id_defaults_to_the_key_and_then_the_place():
    keys = [b"k", None, b"\xff", b"k" * 1_025, b"k"]
    *rows, long, tombstone = read(
        *[GOOD] * 4,
        None,
        decoder=JsonDeserializer(config(events={"id": None}).event_fields),
        keys=keys,
    )
    assert [row["id"] for row in rows] == ["k", 2, "\\xff"]
    assert (long.reason, tombstone) == ("bad_id", None)


def test_times_in_every_spelling_alone_and_mixed():
    decoder = JsonDeserializer(config(events={"time": "at"}).event_fields)
    same = ["2027-01-01T00:00:00Z", "2027-01-01 01:00:00+01:00", "2027-01-01", "20270101T000000"]
    same += [1_798_761_600, 1_798_761_600.0, "1798761600", 1_798_761_600_000]
    same += [1_798_761_600_000_000]
    wrong = [None, "soon", "01/02/2027", [1], "NaN"]
    values = [event(1) | {"at": at} for at in same + wrong]
    rows = read(*values, decoder=decoder)
    assert rows[: len(same)] == [read(value, decoder=decoder)[0] for value in values[: len(same)]]
    assert {row["time"] for row in rows[: len(same)]} == {1_798_761_600_000}
    assert {row.reason for row in rows[len(same) :]} == {"bad_time"}
    assert [row["time"] for row in read(GOOD, GOOD, timestamps=[5, -1])] == [5, NO_TIME]


def test_keys_come_from_the_id_whatever_else_is_wrong():
    values = [GOOD, b'{"id": 17.0, "x": "many"}', b'{"id": "a", "x": NaN}', b"{", b"{}"]
    assert Sender("id", None, "", None).keys(values) == [b"e1", b"17", b"a", None, None]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=40)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)
PLAUSIBLE = st.fixed_dictionaries(
    {"id": st.text(min_size=1, max_size=3) | st.integers()},
    optional={
        "x": st.floats() | st.floats().map(str) | st.integers(),
        "plan": SCALARS | st.text(min_size=300, max_size=301),
        "app": st.sampled_from([True, "no", 1, None]),
        "note": SCALARS,
        "y": SCALARS,
    },
)
OBJECTS = PLAUSIBLE | st.dictionaries(
    st.sampled_from(["id", "x", "plan", "app", "note", "y"]), VALUES
)


@settings(max_examples=300)
@given(OBJECTS)
def test_the_strict_and_lenient_paths_agree(value):
    assert read(value) == read(value | {"unread": math.nan})  # a bare NaN takes the lenient path


@given(st.lists(st.tuples(st.floats(-1e100, 1e100), st.text("abcdefgh", min_size=1)), max_size=60))
def test_columns_hold_what_was_sent(pairs):
    rows = read(*({"id": "a", "x": x, "plan": plan} for x, plan in pairs))
    assert [(row["numbers"][0], row["names"][0]) for row in rows] == pairs


@given(st.lists(st.from_regex(r"[aé]{1,40}(\.[ab]){0,2}", fullmatch=True), min_size=1, max_size=40))
def test_any_set_of_paths_finds_its_columns(paths):
    values = {path: float(n) for n, path in enumerate(paths)}
    decoder = JsonDeserializer(
        Config(events={"label": "y"}, features=dict.fromkeys(values, "numeric")).event_fields
    )
    rows = read(values, values | {"y": "x" * 40}, decoder=decoder)
    assert [row["numbers"] for row in rows] == [list(values.values())] * 2


@st.composite
def mutated(draw):
    data = bytearray(json.dumps(draw(OBJECTS)).encode())
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=3))
    return bytes(data)


@settings(max_examples=300)
@given(st.lists(mutated() | st.binary(max_size=20) | st.none(), max_size=8))
def test_any_bytes_give_a_result_or_a_refusal_that_leaves_the_model_alone(values):
    engine, clean = Engine(CONFIG), Engine(CONFIG)
    outcome = process(CONFIG, engine, values)
    accepted = outcome.scored.positions.tolist()
    refused = [rejection.position for rejection in outcome.batch.rejections]
    assert sorted(accepted + refused) == [at for at, v in enumerate(values) if v is not None]
    assert np.isfinite(outcome.scores.probabilities).all()
    process(CONFIG, clean, [values[at] for at in accepted])
    assert snapshot.dumps(engine.model, rows_from=0) == snapshot.dumps(clean.model, rows_from=0)
