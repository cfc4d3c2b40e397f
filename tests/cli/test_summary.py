import json
import subprocess
import sys

import numpy as np
import pytest

from stream_nb.cli.summary import print_summary
from tests.support.monitored import Monitored, labelled

X = {"x": "numeric"}


@pytest.fixture
def printed(capsys):
    def call(run, as_json=False):
        print_summary(run.config.name, run.monitor.measurements(), as_json, 1.5)
        out = capsys.readouterr().out
        return json.loads(out, parse_constant=pytest.fail) if as_json else out

    return call


@pytest.fixture(scope="module")
def shifted():
    run, random = Monitored(X | {"z": "numeric"}), np.random.default_rng(0)
    run.feed(labelled(random, 4_000) | {"z": [0] * 3_000 + [1] * 1_000})
    run.send([b"{"])
    return run


def test_json(shifted, printed):
    result = printed(shifted, as_json=True)
    counts = [result[key] for key in ("events", "predictions", "learned", "rejected")]
    assert counts == [4_001, 4_000, 4_000, 1]
    assert result["accuracy"] == np.trace(result["confusion"]) / result["evaluated"]
    assert result["log_loss"] < result["baseline"]["log_loss"]
    assert (result["drift"]["concept"], result["drift"]["features"]) == ([], {"z": [3_500]})
    assert result["positive_class"] == "yes"


def test_tables_show_the_same_figures(shifted, printed):
    result = printed(shifted, as_json=True)
    lines = [" ".join(line.split()) for line in printed(shifted).splitlines()]
    first, half = (
        result["classes"][0],
        next(r for r in result["thresholds"] if r["threshold"] == 0.5),
    )
    for expected in (
        "Rejected: 1 invalid_json",
        f"Log loss {result['log_loss']:.3f} {result['baseline']['log_loss']:.3f}",
        f"ROC AUC {result['roc_auc']:.3f} 0.500",
        "{name} {labels:,} {precision:.1%} {recall:.1%} {f1:.3f}".format(**first),
        "{} {:,} {:,}".format(first["name"], *result["confusion"][0]),
        "0.50 {flagged:.1%} {precision:.1%} {recall:.1%} {lift:.2f}".format(**half),
        "Calibration: yes",
        "Feature z 1 3,500",
    ):
        assert expected in lines


def test_without_labels(printed):
    run = Monitored(X | {"typo": "numeric"})
    assert printed(run, as_json=True)["accuracy"] is None
    run.feed({"x": [1, 2]})
    assert "Nothing was evaluated" in printed(run)
    assert "Missing from every event: typo." in printed(run)


def test_a_class_that_is_never_predicted_is_named(printed):
    run = Monitored(X, model={"mode": "textbook"})
    run.feed({"x": [0, 1, 0, 1] * 100, "y": ["no"] * 40 + ["yes"] * 2 + ["no"] * 358})
    assert "Never predicted: yes." in printed(run)
    assert printed(run, as_json=True)["never_predicted"] == ["yes"]


def test_many_classes_list_their_mistakes(printed):
    run = Monitored(X)
    run.feed(labelled(np.random.default_rng(0), 500, [f"c{n}" for n in range(30)]))
    assert "Commonest mistakes" in printed(run)


def test_names_are_neither_markup_nor_control_codes(printed):
    run = Monitored(X)
    run.feed(labelled(np.random.default_rng(0), 100, ("[/bold]:x:", "\x1b[2J")))
    out = printed(run)
    assert "[/bold]:x:" in out
    assert "\\x1b[2J" in out
    assert "\x1b" not in out


def test_a_short_run_does_not_import_the_slow_libraries():
    script = """
import sys, numpy, stream_nb.cli.summary, stream_nb.web.page
from tests.support.monitored import Monitored, labelled
Monitored({"x": "numeric"}).feed(labelled(numpy.random.default_rng(0), 100))
sys.exit("river.drift" in sys.modules or "plotly" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
