"""The same rows in each format, as its own library writes them, give the same predictions."""

import csv
import json
import random
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import yaml
from click.testing import CliRunner

from stream_nb.cli.main import cli
from stream_nb.errors import StreamNBError

CONFIG = {
    "events": {"label": "churned", "id": "id", "time": "at"},
    "features": {"fee": "numeric", "plan": "categorical", "app": "binary"},
    "output": {"reasons": 3},
}


def row(number):
    chance = random.Random(number)
    leaves = chance.random() < 0.4
    return {
        "id": f"c{number}",
        "at": datetime(2026, 1, 1) + timedelta(minutes=97 * number),
        "fee": None if number % 11 == 5 else round(chance.gauss(40 + 9 * leaves, 8), 2),
        "plan": chance.choice(["basic", "crème", "plus" if leaves else "basic"]),
        "app": chance.random() < 0.5,
        "churned": "yes" if leaves else "no",
    }


ROWS = list(map(row, range(150)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text(json.dumps(CONFIG))
    Path("a.jsonl").write_text("".join(json.dumps(each, default=str) + "\n" for each in ROWS))


def invoke(*words):
    return CliRunner().invoke(cli, words, catch_exceptions=False)


def predictions(*words):
    invoke("replay", "-c", "c.yaml", *words, "--predictions", "out")
    return list(map(json.loads, Path("out").read_text().splitlines()))


def parquet(rows=ROWS, **types):
    table = pa.Table.from_pylist(rows)
    schema = [(field.name, types.get(field.name, field.type)) for field in table.schema]
    pq.write_table(table.cast(pa.schema(schema)), "a.parquet", row_group_size=40)
    return ["a.parquet"]


def typed_parquet():
    rows = [each | {"fee": each["fee"] and Decimal(str(each["fee"]))} for each in ROWS]
    return parquet(rows, at=pa.timestamp("ns", "Asia/Tokyo"), plan=pa.dictionary("int8", "string"))


def workbook(sheets=None):
    with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported by the retention team")
        for name, rows in (sheets or {"Customers": ROWS}).items():
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, "Customers in January")
            for number, cells in enumerate([list(ROWS[0]), *(each.values() for each in rows)], 2):
                sheet.write_row(number, 0, cells)
    return ["a.xlsx"]


def array(**options):
    Path("a.json").write_text(json.dumps(ROWS, default=str, **options))
    return ["a.json"]


def table(encoding):
    with Path("a.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([ROWS[0], *(each.values() for each in ROWS)])
    return ["a.csv", "--encoding", encoding]


WRITERS = {
    "parquet": parquet,
    "typed parquet": typed_parquet,
    "workbook": workbook,
    "array": array,
    "indented array": lambda: array(indent=2),
    "cp1252": lambda: table("cp1252"),
    "utf-16": lambda: table("utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_predictions_and_the_draft_of_json_lines(name):
    words = WRITERS[name]()
    found = predictions(*words)
    assert found == predictions("a.jsonl")
    assert [p["time"] for p in found] == [
        1000 * r["at"].replace(tzinfo=UTC).timestamp() for r in ROWS
    ]
    drafted = yaml.safe_load(invoke("init", *words, "--label", "churned").stdout)
    assert (drafted["events"], drafted["features"]) == (CONFIG["events"], CONFIG["features"])


def test_an_array_may_be_far_larger_than_an_event():
    Path("a.json").write_text(json.dumps([r | {"unread": "x" * 9_000} for r in ROWS], default=str))
    assert predictions("a.json") == predictions("a.jsonl")


@pytest.mark.parametrize(
    ("write", "place"),
    [(parquet, "row 8"), (lambda rows: workbook({"Customers": rows}), "row 11")],
    ids=["parquet", "workbook"],
)
def test_a_bad_row_costs_itself_and_is_placed(write, place):
    words = write([each | {"id": None} if each["id"] == "c7" else each for each in ROWS])
    assert f"{place}: " in invoke("replay", "-c", "c.yaml", *words).stderr
    assert [p["id"] for p in predictions(*words)] == [r["id"] for r in ROWS if r["id"] != "c7"]


@pytest.mark.parametrize("write", [parquet, workbook, array])
def test_a_file_that_is_cut_short_is_refused(write):
    path = Path(write()[0])
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(StreamNBError, match="damaged"):
        predictions(path.name)


def test_sheets_that_both_fit_need_a_choice():
    workbook({"North": ROWS[:90], "South": ROWS[90:]})
    with pytest.raises(StreamNBError, match=r"North, South.*--sheet"):
        predictions("a.xlsx")
    assert len(predictions("a.xlsx", "--sheet", "South")) == 60


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_not_guessed(encoding):
    with pytest.raises(StreamNBError, match="--encoding"):
        predictions(table(encoding)[0])


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(StreamNBError, match=r"pip install '\.\[excel\]'"):
        predictions(*workbook())
