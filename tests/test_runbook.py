"""The runbook's jobs, with its own commands, on real Kafka."""

import re
import shlex
import shutil
import time

import pytest

from tests.service.test_history import wrong
from tests.support import forked
from tests.support.cluster import ROOT, until
from tests.support.events import SETTINGS, event, events
from tests.test_docs import write_csv
from tests.web.test_score import post

QUESTIONS = [event(n, labelled=False) for n in range(20)]


def job(title):
    """Its commands, in order."""
    section = (ROOT / "docs/runbook.md").read_text().split(f"## {title}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)).splitlines()


def run(deployment, line, good=""):
    shutil.copy(deployment.config(), deployment.folder / "churn.yaml")
    done = forked.run(*shlex.split(line.replace("$GOOD", good))[1:], cwd=deployment.folder)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def scores(service):
    return [answer["probabilities"] for answer in post(service.port, QUESTIONS)[1]]


def test_wrong_labels_were_sent(deploy):
    deployment, (history, rollback) = deploy("kafka-python"), job("Wrong labels were sent")
    deployment.send(events(0, 1_000))
    service = deployment.start()
    until(lambda: service.metric("history_timestamp_seconds"))
    good = scores(service)
    deployment.send(wrong(1_000, 1_700))
    until(lambda: post(service.port, QUESTIONS[0])[1]["model_version"] == 1_500)
    bad = scores(service)
    [[taken]] = [
        re.findall(r"\S+Z", row) for row in run(deployment, history).splitlines() if " 800 " in row
    ]
    undo = re.search(r"kept as (\w+)", run(deployment, rollback, taken))[1]
    until(lambda: scores(service) == good != bad)
    run(deployment, rollback, undo)
    until(lambda: scores(service) == bad)


def test_try_a_new_feature(deploy):
    deployment, (compare, shadow, export, promote) = deploy(), job("Try a new feature")
    deployment.settings["features"] = {"plan": "categorical"}
    trial = {"name": f"{deployment.name}-trial", "features": SETTINGS["features"]}
    shutil.copy(deployment.config(**trial), deployment.folder / "trial.yaml")
    write_csv(deployment.folder / "history.csv", events(0, 1_000))
    assert "trial.yaml is better than churn.yaml" in run(deployment, compare)
    assert shadow == "stream-nb run -c trial.yaml &"
    deployment.send(events(0, 1_000))
    production, shadow = deployment.start(), deployment.start(**trial)
    production.reaches("model_version", 800), shadow.reaches("model_version", 800)
    assert [p["model"] for p in deployment.predictions()] == [deployment.name] * 1_000
    production.stop()
    deployment.settings["features"] = SETTINGS["features"]
    production = deployment.start().serving()
    assert scores(production) != scores(shadow)
    run(deployment, export), run(deployment, promote)
    until(lambda: scores(production) == scores(shadow))


@pytest.mark.parametrize("dated", [True, False], ids=["by a field", "by the record"])
def test_a_producer_broke_its_format(deploy, dated):
    """One client is tested with each."""
    listing, resend = job("A producer broke its format")
    strict = {"events": {"time": "at"}} if dated else {"model": {"classes": ["a", "b"]}}
    mended = {"events": {"time_format": "%d/%m/%Y"}} if dated else {"model": None}
    deployment = deploy("librdkafka" if dated else "kafka-python", partitions=2, **strict)
    sent = [event(n) | {"at": "02/01/1990"} for n in range(30)]
    deployment.send(sent, timestamp=(at := int(time.time() - 3_600) * 1_000))
    service = deployment.start()
    service.reaches("rejected_total", 30)
    reason = "bad_time" if dated else "unknown_class"
    assert re.search(rf"{reason} .* 30 +0", run(deployment, listing))
    service.stop()
    service = deployment.start(**mended)
    resend = resend.replace("bad_time", reason)
    assert "Sent 30 records" in run(deployment, resend)
    assert "Sent 0 records back; 30 had been" in run(deployment, resend)
    service.reaches("records_total", 30)
    assert {p["id"]: p["time"] for p in deployment.predictions()} == {
        row["id"]: 631_238_400_000 if dated else at for row in sent
    }
