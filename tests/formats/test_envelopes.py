"""Envelopes, as Kafka's own JsonConverter writes Debezium's own structs."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.columns.fields import Fields
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from tests.support.broker import fetch_jars
from tests.support.cluster import ROOT
from tests.support.framed import contents
from tests.support.programs import require

KINDS = {**dict.fromkeys(["fee", "debt", "ratio", "joined"], "numeric"), "plan": "categorical"}
ROW = {
    "id": 17,
    "time": 1_772_357_400_250,
    "label": "true",
    "numbers": [-1234.56, None, 0.125, 2 * 86_400_000],
    "categories": ["plus"],
    "texts": [],
}


@pytest.fixture(scope="module")
def written():
    require("javac")
    require("mvn")
    folder = ROOT / "tests/support/connect"
    command = ["java", "-cp", f"{fetch_jars(folder / 'pom.xml')}/*", folder / "Changes.java"]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    cells = [line.split(b"\t") for line in lines]
    return {tuple(cell.decode() for cell in row[:3]): row[3:] for row in cells}


def read(envelope, values, kinds=KINDS, time="at", **more):
    fields = Fields(kinds, "churned", "id", time, envelope=envelope, **more)
    return contents(JsonDeserializer(fields).deserialize(Records(values, int)))


@pytest.mark.parametrize("decimals", ["BASE64", "NUMERIC"])
def test_the_schema_gives_decimals_and_times_their_meaning(written, decimals):
    row, create, delete = (written["true", decimals, n][1] for n in ("row", "create", "delete"))
    assert read("connect", [row], time_format="s") == [ROW]
    assert read("debezium", [create, delete, None, row]) == [ROW, "tombstone", "tombstone", ROW]
    [changed] = read("debezium", [create], time="__source_ts_ms", time_format="s")
    assert changed["time"] == ROW["time"] + 5


def test_without_a_schema_a_decimal_in_base64_is_refused(written):
    numeric, base64 = (written["false", each, "create"][1] for each in ("NUMERIC", "BASE64"))
    found, refused = read("debezium", [numeric, base64], {"fee": "numeric"})
    assert (found["numbers"], found["time"], refused) == ([-1234.56], ROW["time"], "bad_feature")


def test_a_key_is_its_id_with_or_without_a_schema(written):
    keys = [written[schemas, "BASE64", "row"][0] for schemas in ("true", "false")]
    reading = JsonDeserializer(Fields({}, None, "id", envelope="debezium"))
    found = reading.keys(Records([], int, [*keys, b'"17"', b"17", b"{damaged", None]))
    assert found == [b"17"] * 4 + [b"{damaged", None]


def test_damage_costs_that_record_alone(written):
    value = written["true", "BASE64", "create"][1]
    noises = st.sampled_from([b"", b"null", b"[]", b"{}", b'"', b"1e999", b"9" * 30, b"\xff"])

    @given(st.integers(0, len(value)), noises, st.integers(0, 12))
    def check(at, noise, lost):
        damaged = value[:at] + noise + value[at + lost :]
        assert read("debezium", [value, damaged, value])[::2] == [ROW, ROW]

    check()
