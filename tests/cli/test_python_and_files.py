"""A model goes from the Python class to the commands, and back."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from stream_nb import NaiveBayes
from stream_nb.cli import init, replay
from stream_nb.model import snapshot

FIXTURES = Path(__file__).parents[1] / "model" / "fixtures"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, line):
    result = CliRunner().invoke(command.command, line.split(), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def saved(model):
    model.save("python.snap")
    return snapshot.loads(Path("python.snap").read_bytes())


def customers(n):
    draw = np.random.default_rng(0)
    y = np.arange(n) % 2
    return pd.DataFrame(
        {
            "fee": draw.normal(size=n) + y,
            "total": [" ", *map(str, draw.uniform(0, 900, n - 1).round(2))],
            "senior": draw.integers(0, 2, n),
            "gaps": draw.choice([0, 1, np.nan], n),
            "partner": draw.choice(["Yes", "No"], n),
            "app": draw.random(n) < 0.5,
            "stars": draw.integers(1, 6, n),
            "zip": draw.integers(10_000, 10_000 + n // 8 + 2, n),
            "plan": draw.choice(["Yes", "No", "No internet service"], n),
            "note": [" ".join(draw.choice(["slow", "bill", "late", "app"], 5)) for _ in y],
            "y": y,
        }
    )


@pytest.mark.parametrize("rows", [16, 400])
@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_a_frame_gets_the_kinds_that_init_gives_its_file(name, rows):
    frame, model = customers(rows), NaiveBayes()
    frame.to_csv("data.csv", index=False)
    frame.to_json("data.jsonl", orient="records", lines=True)
    Path("config.yaml").write_text(text := run(init, f"{name} --label y"))
    model.learn_many(frame.drop(columns="y"), frame["y"])
    kinds = saved(model).schema.kinds
    assert kinds == yaml.safe_load(text)["features"]
    if rows == 400:
        expected = ["numeric"] * 2 + ["binary"] * 4 + ["categorical"] * 3 + ["text"]
        assert list(kinds.values()) == expected
    result = json.loads(run(replay, f"-c config.yaml {name} --load python.snap --json"))
    assert (result["events"], result["rejected"]) == (rows, 0)


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize(
    ("first", "guess", "later", "kind"),
    [
        ([0, 1], "binary", [2, 3], "categorical"),
        ([1, 2], "categorical", np.arange(30) + 0.5, "numeric"),
        (["yes", "no"], "binary", ["maybe", "never"], "categorical"),
        (["1.5", *map(str, range(19))], "numeric", [f"A{i}" for i in range(20)], "categorical"),
    ],
)
def test_a_kind_is_inferred_again_when_later_values_do_not_fit(
    first, guess, later, kind, one_by_one
):
    model, y = NaiveBayes("textbook"), np.arange(200) % 2
    model.learn_many(pd.DataFrame({"x": np.resize(first, 200), "other": "a"}), y)
    X = pd.DataFrame({"x": np.resize(np.sort(later), 60)})
    assert saved(model).schema.kinds["x"] == guess
    np.testing.assert_allclose(model.predict_proba_many(X), 0.5)
    y = X["x"].isin(np.sort(later)[: len(later) // 2]).astype(int)
    for _ in range(2):
        if one_by_one:
            for x, label in zip(X.to_dict("records"), y, strict=True):
                model.learn_one(x, label)
        else:
            model.learn_many(X, y)
    assert saved(model).schema.kinds == {"x": kind, "other": "categorical"}
    assert (model.predict_many(X) == y).mean() > 0.9


def test_a_declared_kind_is_never_inferred_again():
    model = NaiveBayes(kinds={"senior": "numeric", "partner": "binary"})
    model.learn_many(customers(100)[["senior", "partner"]], np.arange(100) % 2)
    assert saved(model).schema.kinds == model.kinds
    with pytest.raises(ValueError, match="feature partner is binary, but got 'maybe'"):
        model.learn_many(pd.DataFrame({"partner": ["maybe"]}), [0])


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (2, 7), (0.5, 1.5), ("no", "yes")])
def test_a_model_from_replay_has_the_users_labels_and_decides_as_the_service(labels):
    frame = customers(200)[["fee", "stars", "y"]]
    frame.assign(y=np.take(labels, frame["y"])).to_csv("data.csv", index=False)
    X = frame.drop(columns="y")
    X.to_csv("new.csv", index=False)
    config = {
        "name": "churn",
        "events": {"label": "y"},
        "features": {"fee": "numeric", "stars": "numeric"},
        "model": {"positive_class": labels[1], "threshold": 0.2},
    }
    Path("config.yaml").write_text(yaml.safe_dump(config))
    run(replay, "-c config.yaml data.csv --save replay.snap")
    run(replay, "-c config.yaml new.csv --load replay.snap --predictions served.jsonl")
    served = pd.read_json("served.jsonl", lines=True, dtype=False)["prediction"]
    expected = [labels[name.lower() == str(labels[1]).lower()] for name in served]

    NaiveBayes.load("replay.snap").save("again.snap")
    for model in map(NaiveBayes.load, ["replay.snap", "again.snap"]):
        assert model.predict_many(X).tolist() == expected
        assert model.predict_proba_many(X).idxmax(axis="columns").tolist() != expected
        rows = X.to_dict("records")
        assert [model.predict_one(x) for x in rows] == expected
        assert [model.explain_one(x).prediction for x in rows] == expected
        model.learn_one(rows[0], labels[0])
        for x in rows:
            assert model.predict_one(x) == labels[model.predict_proba_one(x)[labels[1]] >= 0.2]


def test_a_model_from_replay_in_0_1_0_has_its_labels_and_threshold():
    """Three in ten of its labels were 1, and its threshold is 0.2."""
    model = NaiveBayes.load(FIXTURES / "format-1-threshold.snap")
    assert model.predict_proba_one({}) == {0: pytest.approx(0.7), 1: pytest.approx(0.3)}
    why = model.explain_one({})
    assert (model.predict_one({}), why.prediction, why.runner_up) == (1, 1, 0)
    assert why.base == pytest.approx(np.log(0.3 / 0.7))


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_a_frame_and_its_file_give_the_same_kinds_and_the_same_model(name):
    frame, draw = customers(300).round(6), np.random.default_rng(1)
    frame = frame.assign(
        y=np.where(draw.random(300) < 0.1, "NA", frame["y"].astype(str)),
        share=draw.choice(["5%", "12.5%", "40%", "N/A"], 300),
        price=[f"${value:,.2f}" for value in draw.uniform(0, 9_000, 300)],
        paper=draw.choice(["Y", "N", "NA"], 300),
        loan=draw.choice(["yes", "no", "unknown"], 300),
        plan=frame["plan"].astype("category"),
        gaps=frame["gaps"].astype("Int64"),
    )
    if name == "data.csv":
        frame.to_csv(name, index=False)
    else:
        frame["tags"] = [draw.choice(["a b", "c", "d"], n % 3).tolist() for n in range(300)]
        frame.to_json(name, orient="records", lines=True)
    Path("config.yaml").write_text(run(init, f"{name} --label y"))
    run(replay, f"-c config.yaml {name} --save replay.snap")
    (model := NaiveBayes()).learn_many(X := frame.drop(columns="y"), frame["y"])
    replayed = NaiveBayes.load("replay.snap")
    assert saved(model).schema.kinds == replayed.kinds
    assert np.array_equal(model.predict_proba_many(X), replayed.predict_proba_many(X))


def replayed(events):
    Path("data.jsonl").write_text("\n".join(map(json.dumps, events)))
    Path("config.yaml").write_text("events: {label: y}\nfeatures: {fee: numeric, note: text}")
    result = json.loads(run(replay, "-c config.yaml data.jsonl --save replay.snap --json"))
    return result["rejected"], snapshot.loads(Path("replay.snap").read_bytes()).class_counts()


@pytest.mark.parametrize("field", ["unread", "note"])
@pytest.mark.parametrize("half", ["\ud83d", "\ude00", "\ud83d\ud83d"])
def test_half_an_emoji_costs_no_event(field, half):
    events = [{"fee": n, field: f"thanks {half}", "y": "ab"[n % 2]} for n in range(6)]
    assert replayed(events) == (0, {"a": 3, "b": 3})


def test_bools_and_numbers_as_labels_are_two_classes():
    events = [{"fee": 1, "y": label} for label in (True, False, 1, 0, 1.0, "0", "Yes")]
    assert replayed(events) == (0, {"true": 4, "false": 3})
