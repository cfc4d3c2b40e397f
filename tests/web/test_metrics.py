import re
import subprocess
from collections import Counter
from dataclasses import fields, replace
from itertools import count
from pathlib import Path

import numpy as np
from prometheus_client import generate_latest
from pytest import approx

from stream_nb.model.model import Model
from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.web.metrics import registry
from tests.support.monitored import Monitored, labelled
from tests.support.programs import require

FEATURES = {"x": "numeric", "plan": "categorical", "note": "text"}


def scrape(run, status=None):
    """Each family's samples, keyed by their label values other than `model`."""
    families = {}
    for metric in registry(run.config, run.monitor, lambda: status or Status(), {}).collect():
        if metric.name.startswith("streamnb_"):
            name = metric.name.removeprefix("streamnb_") + "_total" * (metric.type == "counter")
            assert all(s.labels.pop("model") == run.config.name for s in metric.samples)
            families[name] = {tuple(s.labels.values()): s.value for s in metric.samples}
    return families


def test_counters_of_a_known_stream():
    run = Monitored(FEATURES, name="churn", model={"mode": "textbook"})
    run.feed({"x": [0, 1, 10, 11, 0.5, 10.5, 0.5], "y": list("aabbabb")})
    run.send([b'{"plan": "gold"}', b"{", None, b'{"x": "abc"}'])
    run.monitor.record(replace(run.send([]), label_outcomes=Counter(matched=3)))
    found = scrape(run)
    assert found["records_total"] == {(): 11}
    assert found["predictions_total"][("(warming up)",)] == 3
    assert sum(found["predictions_total"].values()) == 8
    assert found["learned_total"] == {("a",): 3, ("b",): 4}
    assert +Counter(found["rejected_total"]) == {("invalid_json",): 1, ("bad_feature",): 1}
    assert found["tombstones_total"] == {(): 1}
    assert found["feature_missing_total"] == {("x",): 1, ("plan",): 7, ("note",): 8}
    assert +Counter(found["labels_total"]) == {("matched",): 3}
    # 11 is put with "a", because "b" has no spread yet, and so is the last 0.5.
    assert found["confusion_total"] == {("a", "a"): 1, ("a", "b"): 0, ("b", "a"): 2, ("b", "b"): 1}
    assert (found["correct_total"], found["evaluated_total"]) == ({(): 2}, {(): 4})
    assert found["accuracy"] == {(): 0.5}
    assert found["log_loss_total"][()] == approx(2 * -np.log(1e-6))
    assert found["squared_error_total"][()] == approx(4)


def test_known_series_start_at_zero():
    found = scrape(Monitored(FEATURES, model={"classes": ["no", "yes"]}))
    assert found["learned_total"] == {("no",): 0, ("yes",): 0}
    assert len(found["confusion_total"]) == 4
    assert found["rejected_total"][("too_large",)] == found["labels_total"][("late",)] == 0
    assert found["accuracy"] == found["last_learned_timestamp_seconds"] == {}


def test_every_field_of_the_status_has_a_metric():
    run = Monitored(FEATURES)
    numbers, others = count(100), ("state", "stuck_at", "clock", "model", "vocabulary", "features")
    others += ("history",)
    own, models = (
        {each.name: next(numbers) for each in fields(kind) if each.name not in others}
        for kind in (Status, ModelStatus)
    )
    found = scrape(run, Status(**own, model=ModelStatus(**models, vocabulary={"plan": (7, 9)})))
    values = {value for samples in found.values() for value in samples.values()}
    assert [name for name, value in (own | models).items() if value not in values] == []
    assert found["vocabulary_entries"] == {("plan",): 7}
    assert found["vocabulary_evictions_total"] == {("plan",): 9}


def test_events_cannot_make_series_without_end():
    run = Monitored(FEATURES, model={"max_classes": 3})
    sizes = []
    for turn in range(40):
        run.engine.use(Model(run.config.feature_schema, run.config.model_settings))
        run.feed(
            {"x": [1, 2, 3, 4, f"bad {turn}"] * 4, "y": [f"{turn}-{n % 5}" for n in range(20)]}
        )
        sizes.append(sum(map(len, scrape(run).values())))
    assert len(set(sizes[3:])) == 1
    assert (
        sum(scrape(run)["learned_total"].values())
        == run.monitor.measurements().counts.learned.total()
    )


def test_counters_never_fall():
    run, random, before = Monitored(FEATURES), np.random.default_rng(0), {}
    for classes in ("ab", "ab", "abc", "abc", "abcd"):
        run.feed(labelled(random, 4_500, tuple(classes)))
        now = {
            (name, key): value
            for name, samples in scrape(run).items()
            for key, value in samples.items()
            if name.endswith("_total")
        }
        assert [key for key in now if now[key] < before.get(key, 0)] == []
        before = now


def test_promtool_finds_no_fault_even_with_awkward_names():
    run = Monitored(FEATURES | {"a {b}": "binary"})
    run.feed(labelled(np.random.default_rng(0), 3_000, ('"}\\ 1\n#', "(warming up)", "é")))
    text = generate_latest(registry(run.config, run.monitor, Status, {}))
    checked = subprocess.run(
        [require("promtool"), "check", "metrics"], input=text, capture_output=True
    )
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
    series = [line.rpartition(b" ")[0] for line in text.splitlines() if line[:1] != b"#"]
    assert len(series) == len(set(series))


def test_the_reference_lists_exactly_the_metrics():
    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    section = page.partition("\n## Metrics\n")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(scrape(Monitored(FEATURES)))
