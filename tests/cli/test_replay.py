import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_nb.cli import progress, replay
from stream_nb.config.loading import load_config
from stream_nb.errors import ConfigError, FormatError, StreamNBError
from stream_nb.formats.files.file_rows import FileRows

PLAIN = "events: {label: y}\nfeatures: {x: numeric, plan: categorical}\n"
LATE = (
    "events: {label: y, id: id, time: at, time_format: s}\nfeatures: {x: numeric}\n"
    "labels: {wait: 10s, grace: 1s, default: no}\n"
)
DRAW = random.Random(0)
ROWS = [
    {"x": round(DRAW.gauss(y == "yes", 1), 3), "plan": DRAW.choice("ab"), "y": y}
    for y in ["no", "yes"] * 100
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plain.yaml").write_text(PLAIN)
    Path("late.yaml").write_text(LATE)
    write("data.csv", ROWS)


def write(name, rows):
    lines = [",".join(map(str, row)) for row in [rows[0], *(row.values() for row in rows)]]
    Path(name).write_text("\n".join(lines) + "\n")


def invoke(line, **options):
    return CliRunner().invoke(replay.command, line.split(), catch_exceptions=False, **options)


def run(line, **options):
    """The result and the predictions."""
    result = json.loads(invoke(f"{line} --json --predictions out", **options).stdout)
    return result, list(map(json.loads, Path("out").read_text().splitlines()))


def test_the_result_agrees_with_the_predictions():
    result, predictions = run("-c plain.yaml data.csv")
    assert [p["id"] for p in predictions] == list(range(1, 201))
    assert [p["model_version"] for p in predictions] == list(range(200))
    right = sum(p["prediction"] == row["y"] for p, row in zip(predictions, ROWS, strict=True))
    assert (result["learned"], result["evaluated"]) == (200, 198)
    assert result["accuracy"] == pytest.approx(right / 198)


def test_json_lines_on_standard_input_predict_as_the_table_does():
    lines = "".join(json.dumps(row) + "\n" for row in ROWS)
    assert run("-c plain.yaml -", input=lines)[1] == run("-c plain.yaml data.csv")[1]


def test_delay_holds_labels_back():
    result, predictions = run("-c plain.yaml data.csv --delay 50")
    assert [p["model_version"] for p in predictions] == [max(0, i - 50) for i in range(200)]
    assert result["learned"] == 200


def test_shuffle_is_repeatable_and_keeps_row_numbers():
    predictions = run("-c plain.yaml data.csv --shuffle")[1]
    ids = [p["id"] for p in predictions]
    assert ids != sorted(ids) == list(range(1, 201))
    assert all(p["label"] == ROWS[p["id"] - 1]["y"] for p in predictions)
    assert run("-c plain.yaml data.csv --shuffle")[1] == predictions


def test_a_saved_model_carries_on_where_it_stopped():
    whole = run("-c plain.yaml data.csv")[1]
    write("first.csv", ROWS[:120])
    write("rest.csv", ROWS[120:])
    run("-c plain.yaml first.csv --save model")
    rest = run("-c plain.yaml rest.csv --load model --save model")[1]
    assert [p["probabilities"] for p in rest] == [p["probabilities"] for p in whole[120:]]
    write("new.csv", [{"x": 1, "plan": "a"}])
    assert run("-c plain.yaml new.csv --load model")[1][0]["model_version"] == 200


def test_the_report_and_the_tables():
    assert "Accuracy" in invoke("-c plain.yaml data.csv --report out.html").stdout
    assert Path("out.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")


def test_rejected_rows_are_listed_and_then_summed_up():
    Path("bad.csv").write_text("x,plan,y\n1,a,no\n\n2,a\n" + "secret,a,no\n" * 150)
    result = invoke("-c plain.yaml bad.csv --json")
    errors = [line for line in result.stderr.splitlines() if "Compiling" not in line]
    assert errors[:2] == [
        "bad.csv, line 4: the row has 2 cells, not 3",
        "bad.csv, line 5: x is text, not a number",
    ]
    assert errors[100:] == ["51 more rows were rejected:", "        51  x is text, not a number"]
    assert json.loads(result.stdout)["rejected"] == 151


def test_a_run_that_rejects_everything_fails_and_keeps_old_outputs():
    Path("bad.csv").write_text("x,plan,y\nabc,a,no\n")
    Path("model").write_text("old")
    with pytest.raises(StreamNBError, match="every row was rejected: x is text"):
        invoke("-c plain.yaml bad.csv --save model --predictions out")
    assert Path("model").read_text() == "old"
    assert not Path("out").exists()


def test_late_labels_give_the_same_result_in_any_order():
    events = [{"id": f"c{i}", "at": i, "x": row["x"]} for i, row in enumerate(ROWS)]
    labels = [{"id": f"c{i}", "at": i + i % 11, "y": "yes"} for i in range(1, 150, 2)]
    labels += [{"id": who, "at": 1_000, "y": "yes"} for who in ("one", "another")]
    write("events.csv", events)
    write("labels.csv", sorted(labels, key=lambda label: label["at"]))
    result, predictions = run("-c late.yaml events.csv --labels labels.csv")
    assert (result["predictions"], result["learned"], result["rejected"]) == (200, 200, 0)
    tables = invoke("-c late.yaml events.csv --labels labels.csv").stdout
    assert "75 matched" in tables
    assert "125 defaulted" in tables

    write("events.csv", events[::-1])
    write("labels.csv", labels[::-1])
    assert run("-c late.yaml events.csv --labels labels.csv")[1] == predictions
    Path("one.jsonl").write_text("".join(json.dumps(row) + "\n" for row in labels + events))
    assert run("-c late.yaml one.jsonl")[1] == predictions


@pytest.mark.parametrize(
    ("last", "learned"),
    [
        ({"id": "stray", "at": 1_000, "y": "yes"}, 0),
        ({"labels_complete_until": "1970-01-01T00:00:14Z"}, 5),  # those made up to 10 s before
        ({"labels_complete_until": "1970-01-01T00:16:40Z"}, 20),
    ],
)
def test_a_statement_makes_predictions_due_and_one_label_does_not(last, learned):
    rows = [*({"id": f"c{i}", "at": i, "x": i} for i in range(20)), last]
    Path("one.jsonl").write_text("".join(json.dumps(row) + "\n" for row in [*rows[::-1]]))
    assert run("-c late.yaml one.jsonl")[0]["learned"] == learned


def test_a_customer_whose_label_is_rejected_is_not_learned():
    write("events.csv", [{"id": who, "at": 1, "x": 0} for who in "abc"])
    times = {"a": 2, "b": "1/2/26", "y": 99, "z": 99}
    write("labels.csv", [{"id": who, "at": at, "y": "yes"} for who, at in times.items()])
    tables = invoke("-c late.yaml events.csv --labels labels.csv").stdout
    assert "1 defaulted" in tables and "1 expired" in tables


def test_a_rejected_label_is_traced_to_its_own_file():
    write("events.csv", [{"id": "a", "at": 1, "x": 0}])
    write("labels.csv", [{"id": "a", "at": 2, "y": "yes"}, {"id": "b", "at": "1/2/26", "y": "yes"}])
    errors = invoke("-c late.yaml events.csv --labels labels.csv").stderr
    assert "labels.csv, line 3: the time at" in errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-c plain.yaml data.csv --labels data.csv", "needs labels.wait"),
        ("-c late.yaml data.csv --shuffle", "--shuffle cannot be used"),
        ("-c untimed.yaml data.csv", "needs events.time"),
        ("-c plain.yaml data.csv --predictions ./data.csv", "will not write over"),
        ("-c plain.yaml data.csv --save plain.yaml", "will not write over"),
        ("-c plain.yaml data.csv --save out --report out", "will not write over"),
        ("-c plain.yaml data.csv --save nowhere/out", "cannot write nowhere/out"),
    ],
)
def test_a_wrong_call(line, message):
    Path("untimed.yaml").write_text(PLAIN + "labels: {wait: 1d}")
    with pytest.raises(ConfigError, match=message):
        invoke(line)


def test_a_file_that_is_no_model_is_named():
    with pytest.raises(FormatError, match=r"^late\.yaml: "):
        invoke("-c plain.yaml data.csv --load late.yaml")


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    chunks = [FileRows([b"{}"] * 3, [1, 2, 3], {}, 0.5)] * 2
    assert list(progress.showing_progress(chunks, "Reading")) == chunks
    assert ("6 rows" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("name", ["bank-marketing", "heart-disease", "sms-spam", "telco-churn"])
def test_the_example_configs_load(name):
    assert load_config(Path(__file__).parents[2] / "config" / f"{name}.yaml", {}).name == name
