import json
import math

import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.predictions import PredictionWriter
from tests.support.events import SETTINGS, event, events, process


def predict(batch, timestamps=None, **changes):
    config = Config.model_validate(SETTINGS | changes)
    values = [json.dumps(each).encode() for each in batch]
    outcome = process(config, Engine(config), Records(values, int, timestamps=timestamps))
    return list(map(json.loads, PredictionWriter(config).values(outcome.scored, outcome.scores)))


def test_a_prediction_lists_the_classes_known_when_it_was_made():
    labels = ["a", 'say "b"', "A ", "c", None]
    batch = [{"id": n, "plan": "p", "y": y} for n, y in enumerate(labels)]
    first, second, third, _, last = predict(batch, [5] * 4 + [-1], model={"mode": "textbook"})
    assert first == {
        "id": 0,
        "status": "warming_up",
        "prediction": None,
        "probabilities": {},
        "model": "stream-nb",
        "model_version": 0,
        "time": 5,
        "label": "a",
    }
    assert (second["status"], third["status"], third["label"]) == ("warming_up", "ok", "a")
    assert third["probabilities"] == pytest.approx({"a": 0.5, labels[1]: 0.5})
    assert last.pop("probabilities") == pytest.approx({"a": 0.5, labels[1]: 0.25, "c": 0.25})
    assert last == {
        "id": 4,
        "status": "ok",
        "prediction": "a",
        "model": "stream-nb",
        "model_version": 4,
    }


@pytest.mark.parametrize("count", [1, 3, 50])
def test_reasons_and_base_give_the_log_odds(count):
    batch = [*events(0, 300), {"id": "bare", "x": 1}, event(1) | {"note": "cancel cancel slow"}]
    predictions = predict(batch, output={"reasons": count})
    assert "reasons" not in predictions[0]
    for prediction in (p for p in predictions if p["status"] == "ok"):
        low, high = sorted(prediction["probabilities"].values())
        parts = [reason["log_odds"] for reason in prediction["reasons"]]
        assert sum(parts) + prediction["base_log_odds"] == pytest.approx(
            math.log(high / low), abs=1e-9
        )
        assert parts == sorted(parts, reverse=True) and len(parts) <= count
    if count == 50:
        [note] = [reason for reason in predictions[-1]["reasons"] if reason["feature"] == "note"]
        assert set(note["words"]) <= {"cancel", "slow"} and note["words"]


def test_an_empty_batch_gives_no_predictions():
    assert predict([], output={"reasons": 2}) == []


def test_a_reason_has_its_features_value():
    batch = [each | {"tags": ["b", each["plan"].upper()]} for each in events(0, 400)]
    features = SETTINGS["features"] | {"tags": "categorical"}
    predictions = predict(batch, features=features, output={"reasons": 20})
    seen = set()
    for given, prediction in zip(batch[100:], predictions[100:], strict=True):
        given["tags"] = "b" if given["plan"] == "b" else sorted(["b", given["plan"]])
        for reason in prediction["reasons"]:
            seen.add(len(names := reason["feature"].split(" \u00d7 ")))
            values = [given[name] for name in names]
            assert reason["value"] == (values if names[1:] else values[0])
    assert seen == {1, 2}


def test_reasons_for_the_positive_class_keep_their_sign_and_change_no_score():
    batch = events(0, 300)
    usual = predict(batch, output={"reasons": 50})
    positive = predict(batch, output={"reasons": 50, "reasons_for": "positive"})
    assert {each["prediction"] for each in usual[50:]} == {"yes", "no"}
    for before, after in zip(usual[50:], positive[50:], strict=True):
        assert after["probabilities"] == before["probabilities"]
        sign, chances = 1 if before["prediction"] == "yes" else -1, after["probabilities"]
        parts = {each["feature"]: each["log_odds"] for each in after["reasons"]}
        assert parts == pytest.approx(
            {r["feature"]: sign * r["log_odds"] for r in before["reasons"]}
        )
        odds = math.log(chances["yes"] / chances["no"])
        assert sum(parts.values()) + after["base_log_odds"] == pytest.approx(odds)
