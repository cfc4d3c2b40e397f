import json
import math

import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.predictions import encode
from tests.support.events import SETTINGS, event, events, process


def predict(batch, timestamps=None, **changes):
    config = Config.model_validate(SETTINGS | changes)
    values = [json.dumps(each).encode() for each in batch]
    outcome = process(config, Engine(config), Records(values, int, timestamps=timestamps))
    return list(map(json.loads, encode(outcome.scored, outcome.scores)))


def test_a_prediction_lists_the_classes_known_when_it_was_made():
    labels = ["a", 'say "b"', "A ", "c", None]
    batch = [{"id": n, "plan": "p", "y": y} for n, y in enumerate(labels)]
    first, second, third, _, last = predict(batch, [5] * 4 + [-1], model={"mode": "textbook"})
    assert first == {
        "id": 0,
        "status": "warming_up",
        "prediction": None,
        "probabilities": {},
        "model_version": 0,
        "time": 5,
        "label": "a",
    }
    assert (second["status"], third["status"], third["label"]) == ("warming_up", "ok", "a")
    assert third["probabilities"] == pytest.approx({"a": 0.5, labels[1]: 0.5})
    assert last.pop("probabilities") == pytest.approx({"a": 0.5, labels[1]: 0.25, "c": 0.25})
    assert last == {"id": 4, "status": "ok", "prediction": "a", "model_version": 4}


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
