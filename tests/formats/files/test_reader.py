import bz2
import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files import source
from stream_nb.formats.files.reader import read_events, read_labels
from stream_nb.formats.files.source import FileError, ReadOptions
from stream_nb.formats.files.table_events import as_json

FEATURES = {"monthly_fee": "numeric", "plan": "categorical"}
CONFIG = Config(events={"label": "y"}, features=FEATURES)
TEXT = Config(events={"label": "y"}, features={"note": "text"})
CLEAN = [
    {"monthly_fee": "1234.5", "plan": "café", "y": "yes"},
    {"monthly_fee": "-7", "plan": "pro", "y": "no"},
]


def rows_of(path, config=CONFIG, need_label=False, **options):
    """Each row by its line: the event that `send` makes of it, or the fault."""
    fields, found = config.event_fields, {}
    for rows in read_events(path, fields, ReadOptions(**options), need_label, bool(config.labels)):
        values = (rows if rows.is_json else as_json(rows, fields)).values
        for at, line in enumerate(rows.lines):
            found[line] = rows.faults.get(at) or json.loads(values[at])
    return found


@pytest.fixture
def read(tmp_path):
    def read(content, config=CONFIG, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(path, config, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "monthly_fee,plan,y\n1234.5,café,yes\n-7,pro,no\n",
        "monthly_fee,plan,y\r\n1234.5,café,yes\r\n-7,pro,no",
        "monthly_fee,plan,y\r1234.5,café,yes\r-7,pro,no\r",
        '\ufeff"monthly_fee","plan","y"\n1234.5,"café","yes"\n-7,"pro","no"\n',
        "monthly_fee\tplan\ty\n1234.5\tcafé\tyes\n-7\tpro\tno\n",
        "monthly_fee|plan|y\n1234.5|café|yes\n-7|pro|no\n",
        "monthly_fee;plan;y\n1234,5;café;yes\n-7;pro;no\n",
        "sep=;\nmonthly_fee;plan;y\n1.234,5;café;yes\n-7;pro;no\n",
        'monthly_fee,plan,y\n"1,234.5",café,yes\n-7,pro,no\n',
        'Monthly Fee , PLAN, "Y"\n1234.5, "café", yes\n-7 , pro , no\n',
        '"Monthly\nfee",plan,y\n1234.5,café,yes\n-7,pro,no\n',
        "Plan,,\nBy plan, 2027\n\nmonthly_fee,plan,y\n1234.5,café,yes\n,,\n \n-7,pro,no\n\n",
        "y,other,plan,monthly_fee\nyes,1,café,1234.5\nno,2,pro,-7\n",
        "monthly_fee,plan,y\n1234.5,café,yes,\n-7,pro,no,\n",
        "monthly_fee,plan,y,\n1234.5,café,yes\n-7,pro,no\n",
        "monthly_fee,plan,y\n1234.5,café,yes\nmonthly_fee,plan,y\n-7,pro,no\n",
        gzip.compress("monthly_fee,plan,y\n1234.5,café,yes\n-7,pro,no\n".encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(read, content):
    assert list(read(content).values()) == CLEAN


@pytest.mark.parametrize("header", ["", "Monthly_Fee;plan;y\n"])
def test_columns_name_a_file_with_or_without_a_header(read, header):
    rows = read(header + "1234,5;café;yes\n-7;pro;no\n", columns="monthly_fee, plan,y")
    assert list(rows.values()) == CLEAN


def test_a_row_that_equals_the_given_names_is_data(read):
    config = Config(events={"label": "2"}, features={"1": "numeric"})
    assert read("1,2\n1,2\n", config, columns="1,2") == {n: {"1": "1", "2": "2"} for n in (1, 2)}


def test_missing_numbers_are_left_out_but_a_category_may_be_named_na(read):
    rows = read("monthly_fee,plan,y\n?,NA,\nNA,,no\n ,a,no\nNaN,a,no\nmuch,a,no\n")
    assert list(rows.values()) == [
        {"plan": "NA"},
        {"y": "no"},
        {"plan": "a", "y": "no"},
        {"plan": "a", "y": "no"},
        {"monthly_fee": "much", "plan": "a", "y": "no"},
    ]


@pytest.mark.parametrize(
    ("evidence", "cell", "expected"),
    [
        ("0,5", "1,234", "1.234"),
        ("0,5", "-1.234", "-1234"),
        ("0,5", "1.234.567,25", "1234567.25"),
        ("0.5", "1,234", "1234"),
        ("0.5", "1.234", "1.234"),
        ("0,5", "1.5", "1,5"),  # the rest are left as text, for the decoder to reject
        ("0.5", "12,34", "12,34"),
        ("0.5", "0,123", "0,123"),
        ("0.5", "1.234,567", "1.234,567"),
    ],
)
def test_a_column_shows_its_decimal_mark(read, evidence, cell, expected):
    rows = read(f"monthly_fee;plan;y\n{cell};a;no\n{evidence};a;no\n{evidence};a;no\n")
    assert rows[2]["monthly_fee"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('monthly_fee,plan,y\n5,a,no\n"1,234",a,no\n', "line 3: monthly_fee is 1,234, which may"),
        ("monthly_fee;plan;y\n950;a;no\n1.234;a;no\n", "line 3: monthly_fee is 1.234, which may"),
        ("monthly_fee,plan,y\n1,a,no\n1,café,no\n".encode("cp1252"), "line 3: this is not UTF-8"),
        ("monthly_fee,plan,y\n".encode("utf-16"), "not UTF-8"),
        ("monthly_fee,plan,plan,y\n1,a,b,no\n", "columns 2 and 3 are both named plan"),
        ('{"plan": "a"}\n'.encode("utf-16-le"), "--encoding"),
        ('[{"plan": "a"}, {"plan": a}]', "item 2: the JSON is damaged"),
        ('[{"plan": "a"}', "the array does not end"),
        ("% notes\n\n@RELATION r\n@attribute y {a,b}\n@data\na\n", "this is ARFF"),
        (bz2.compress(b"monthly_fee,plan,y\n"), "compressed"),
        (b"PAR1\x15...", "Parquet file is damaged"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(b"monthly_fee,plan,y\n" * 99, mtime=0)[:-9], "damaged or cut short"),
        (" \n", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("fee,plan,y\n1,a,no\n", {}, "no column monthly_fee"),
        ("1,a,no\n", {}, "--columns"),
        ("1,a,no\n", {"columns": "plan,y"}, "2 names, but .* has 3 columns"),
        ("monthly_fee,plan\n1,a\n", {"need_label": True}, "no column y"),
        ('{"plan": "a"}\n', {"columns": "plan,y"}, "is JSON Lines"),
    ],
)
def test_columns_that_do_not_fit_the_config(read, content, options, message):
    with pytest.raises(ConfigError, match=message):
        read(content, **options)


def test_a_file_may_hold_only_features_or_only_labels(read, tmp_path):
    assert read("monthly_fee,plan\n1,a\n") == {2: {"monthly_fee": "1", "plan": "a"}}
    late = Config(events={"label": "y", "id": "id"}, features=FEATURES, labels={"wait": "1d"})
    assert read("id,y\n7,no\n", late) == {2: {"id": "7", "y": "no"}}
    path = tmp_path / "labels.csv"
    path.write_text("id,plan,y\n7,pro,no\n")
    [rows] = read_labels(path, late.event_fields, ReadOptions())
    assert rows.values.to_pylist() == [{"id": "7", "y": "no"}]


def test_a_bad_row_costs_only_itself(read):
    rows = read('note,y\n"two\nlines",a\none\nx,y,z\n"open,b\nfine,c\n"said ""hi""",d\n"end', TEXT)
    assert rows == {
        2: {"note": "two\nlines", "y": "a"},
        4: "the row has 1 cell, not 2",
        5: "the row has 3 cells, not 2; a cell that holds the separator needs quotes",
        6: "a cell opens with a quote but does not end with one",
        7: {"note": "fine", "y": "c"},
        8: {"note": 'said "hi"', "y": "d"},
        9: "a cell opens with a quote but does not end with one",
    }


def test_quotes_between_tabs_may_be_plain_text(read):
    notes = ['"Hi there', "so long", 'bye"', '"Yes" she said', 'a 5" nail']
    rows = read("".join(f"ham\t{note}\n" for note in notes), TEXT, columns="y,note")
    assert [row["note"] for row in rows.values()] == notes


def test_json_lines_pass_through(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(b'oops\r\n\n{"Plan": NaN} \n\xff')
    chunks = list(read_events(path, CONFIG.event_fields, ReadOptions()))
    assert [v for c in chunks for v in c.values] == [b"oops", b'{"Plan": NaN} ', b""]
    assert "--encoding" in chunks[-1].faults[len(chunks[-1]) - 1]
    assert [line for chunk in chunks for line in chunk.lines] == [1, 3, 4]
    assert chunks[-1].progress == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [('{"note": "a"}\n{"note": "', '"}\n{"y": "b"}\n'), ("note,y\n", ",a\n,b\n")],
)
def test_a_huge_line_is_refused_without_being_held(tmp_path, before, after):
    path = tmp_path / "data"
    path.write_text(before + after)
    rows_of(path, TEXT)  # loads the compiled code
    path.write_text(before + "x" * 200 * MAX_EVENT_BYTES + after)
    tracemalloc.start()
    rows = rows_of(path, TEXT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows[2], rows[3]) == ("the row is over 524,288 bytes", {"y": "b"})
    assert peak < 50 * MAX_EVENT_BYTES


def test_an_open_quote_does_not_swallow_a_long_file(read):
    rows = read('note,y\n"open,a\n' + "some words,b\n" * 100_000, TEXT)
    assert list(rows.values())[1:] == [{"note": "some words", "y": "b"}] * 100_000


def test_standard_input_is_passed_on_as_it_trickles_in():
    script = (
        "from stream_nb.formats.files.source import STDIN, read_chunks\n"
        "for block in read_chunks(STDIN): print(block.data.decode(), end='', flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], bufsize=0, **pipes) as process:
        for line in (b'{"a": 1}\n', b'{"a": 2}\n'):
            process.stdin.write(line)
            assert process.stdout.readline() == line


CELLS = st.text('ab ,;"\\\n\t\x00é😀', max_size=6).map(lambda text: f"<{text}>") | st.just("")


@given(
    rows=st.lists(st.tuples(CELLS, CELLS, st.sampled_from("ab")), max_size=12),
    separator=st.sampled_from(",;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    block_bytes=st.integers(1, 200),
)
def test_whatever_csv_writes_is_read_back_wherever_blocks_are_cut(
    tmp_path_factory, rows, separator, quoting, ending, block_bytes
):
    names = ("note", "other", "y")
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
        [names, *rows]
    )
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    config = Config(events={"label": "y"}, features={"note": "text", "other": "categorical"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_BYTES", block_bytes)
        found = rows_of(path, config)
    expected, line = {}, 2
    for row in rows:
        expected[line] = {name: cell for name, cell in zip(names, row, strict=True) if cell}
        line += 1 + "".join(row).count("\n")
    assert found == expected


@given(st.sampled_from(",;\t"), st.text('1a.,;\t"\n\r\\ ?-\x00é', max_size=60))
def test_any_text_gives_events_or_a_clean_refusal(tmp_path_factory, separator, body):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes((separator.join(["monthly_fee", "plan", "y"]) + "\n" + body).encode())
    try:
        rows = rows_of(path)
    except FileError as error:
        assert "which may be" in str(error)
    else:
        assert list(rows) == sorted(rows)
        assert all(isinstance(row, str) or set(row) <= {*FEATURES, "y"} for row in rows.values())
