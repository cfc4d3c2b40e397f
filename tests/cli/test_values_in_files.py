"""Times and labels whose meaning needs a whole column, or the config."""

import json
from datetime import date, timedelta

import pytest
from click.testing import CliRunner

from stream_nb.cli import replay
from stream_nb.errors import StreamNBError

DAYS = [date(2026, 1, 1) + timedelta(n) for n in range(40)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Replay these times and labels, and return the predictions."""
    monkeypatch.chdir(tmp_path)

    def run(times, labels=("yes", "no"), name="a.csv", model=None):
        rows = [{"at": at, "x": n, "y": labels[n % len(labels)]} for n, at in enumerate(times)]
        lines = ["at,x,y", *(",".join(map(str, row.values())) for row in rows)]
        (tmp_path / name).write_text("\n".join(lines if "csv" in name else map(json.dumps, rows)))
        config = {"events": {"label": "y", "time": "at"}, "features": {"x": "numeric"}}
        (tmp_path / "c.yaml").write_text(json.dumps(config | {"model": model or {}}))
        arguments = ["-c", "c.yaml", name, "--predictions", "out"]
        CliRunner().invoke(replay.command, arguments, catch_exceptions=False)
        return list(map(json.loads, (tmp_path / "out").read_text().splitlines()))

    return run


@pytest.mark.parametrize(("name", "pattern"), [("a.csv", "%d/%m/%Y"), ("a.jsonl", "%m-%d-%Y 0:00")])
def test_a_file_s_dates_show_their_order(run, name, pattern):
    assert run([day.strftime(pattern) for day in DAYS], name=name) == run(list(map(str, DAYS)))


@pytest.mark.parametrize(
    "times", [[day.strftime("%d/%m/%Y") for day in DAYS[:12]], [20_454, 20_455], [20_260_131]]
)
def test_ambiguous_times_are_one_error(run, times):
    with pytest.raises(StreamNBError, match=r"every row was rejected.*events\.time_format"):
        run(times)


def test_a_placeholder_is_a_class_only_if_it_is_declared(run):
    for model, expected in ((None, None), ({"classes": ["EU", "APAC", "NA"]}, "NA")):
        made = run(DAYS, ["EU", "APAC", "NA"], model=model)
        assert [each.get("label") for each in made[:3]] == ["EU", "APAC", expected]
