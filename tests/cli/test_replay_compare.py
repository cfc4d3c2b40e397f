"""Configs side by side, and quality by segment, against pandas and scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx
from sklearn import metrics

from stream_nb.cli import replay
from stream_nb.errors import ConfigError
from stream_nb.monitoring.segments import MAX_VALUES
from tests.support.events import DAY, SETTINGS, START, event

ROWS = [
    event(n)
    | {"id": f"c{n % 300}", "at": START + n * DAY // 50, "shop": [None, "North", "NORTH", 7][n % 4]}
    for n in range(1_500)
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    Path("a.yaml").write_text(json.dumps(SETTINGS | {"features": {"plan": "categorical"}}))
    Path("b.yaml").write_text(json.dumps(SETTINGS))


def printed(line):
    return CliRunner().invoke(replay.command, f"rows.jsonl {line}", catch_exceptions=False).stdout


def frame(config):
    printed(f"-c {config} --predictions out")
    served = pd.read_json("out", lines=True).assign(shop=[row["shop"] for row in ROWS])
    served = served[served.status == "ok"]
    scores, truth = served.probabilities.str["yes"].astype(float), served.label == "yes"
    return served.assign(score=scores, truth=truth, loss=-np.log(scores.where(truth, 1 - scores)))


def test_the_difference_is_paired_and_its_error_goes_by_ids():
    a, b = frame("a.yaml"), frame("b.yaml")
    found = json.loads(printed("-c a.yaml -c b.yaml -c a.yaml --json"))
    assert [each["log_loss"] for each in found["configs"][:2]] == approx(
        [a.loss.mean(), b.loss.mean()]
    )
    gaps = b.loss - a.loss
    reach = 1.96 * (gaps - gaps.mean()).groupby(a.id).sum().std() * 300**0.5 / len(gaps)
    better, same = found["differences"]
    assert better["paired"] == len(a)
    assert list(better["log_loss"].values()) == approx(gaps.mean() + np.array([0, -reach, reach]))
    assert same["log_loss"] == same["accuracy"] == {"mean": 0, "low": 0, "high": 0}
    words = " ".join(printed("-c a.yaml -c b.yaml -c a.yaml --by shop").split())
    assert "b.yaml is better than a.yaml" in words and "a.yaml cannot be told apart" in words
    with pytest.raises(ConfigError, match="one config only"):
        printed("-c a.yaml -c b.yaml --save x")


@pytest.mark.parametrize("delay", [0, 40])
def test_each_value_has_the_quality_of_its_own_rows(delay):
    served = frame(f"b.yaml --delay {delay}")
    found = json.loads(printed(f"-c b.yaml --delay {delay} --by shop --by x --json"))["segments"]
    names = served.shop.map(lambda shop: "(missing)" if shop is None else str(shop).lower())
    assert found["shop"].keys() == {"(missing)", "north", "7"}
    for name, own in served.groupby(names):
        assert found["shop"][name] == approx(
            {
                "evaluated": len(own),
                "accuracy": (own.prediction == own.label).mean(),
                "log_loss": metrics.log_loss(own.truth, own.score),
                "baseline_log_loss": metrics.log_loss(own.truth, [own.truth.mean()] * len(own)),
                "roc_auc": metrics.roc_auc_score(own.truth, own.score),
                "mean_score": own.score.mean(),
                "observed": own.truth.mean(),
            },
            abs=1e-3,
        )
    assert len(found["x"]) == MAX_VALUES + 1
    assert found["x"]["(other)"]["evaluated"] == len(served) - MAX_VALUES
    assert "Quality by shop" in printed("-c b.yaml --by shop")
