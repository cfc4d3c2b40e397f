import json
import subprocess
import sys
import time
from threading import Event

import pandas as pd
import pytest

from stream_nb.config import Config
from stream_nb.demo import feed
from stream_nb.demo.stage import SETTINGS
from tests.support.cluster import ROOT, Deployment, until
from tests.support.forked import run

COMMAND = [sys.executable, "-m", "stream_nb"]
EXAMPLE = ROOT / "config/churn.yaml"


@pytest.fixture(scope="module")
def printed():
    return run("generate", "--days", "100").stdout.splitlines()


def test_activity_is_in_order_and_customers_go_silent_before_they_cancel(printed):
    events = pd.DataFrame(map(json.loads, printed))
    events["at"] = pd.to_datetime(events["at"])
    assert events["at"].is_monotonic_increasing
    assert events["at"].is_unique
    assert events["at"].dt.date.nunique() == 100
    assert set(events.type) == {"signup", "profile", "login", "payment", "ticket", "cancel"}
    cancelled = events[events.type == "cancel"].set_index("customer_id")["at"]
    assert (events.groupby("customer_id")["at"].max()[cancelled.index] == cancelled).all()
    last_login = events[events.type == "login"].groupby("customer_id")["at"].max()
    assert (cancelled - last_login).median() > pd.Timedelta(days=5)
    assert (events["at"].max() - last_login.drop(cancelled.index)).median() < pd.Timedelta(days=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give either"),
        (["--days", "1", "-c", EXAMPLE], "give either"),
        (["--days", "100000"], "in the future"),
        (["-c", ROOT / "config/late-labels.yaml"], "config/churn.yaml"),
    ],
)
def test_what_cannot_be_generated_is_refused(words, message):
    done = run("generate", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_restart_carries_on_after_the_last_record(broker, tmp_path, printed):
    with Deployment(broker, tmp_path, "librdkafka", SETTINGS, partitions=3) as deployment:
        deployment.send([(b"other", b"not JSON")])

        def sent():
            values = [record.value().decode() for record in deployment.records("events")]
            return [value for value in values if value != "not JSON"]

        for _ in range(2):
            enough = len(sent()) + 300
            with subprocess.Popen([*COMMAND, "generate", "-c", deployment.config()]) as process:
                try:
                    until(lambda enough=enough: len(sent()) > enough, every=0.3)
                finally:
                    process.terminate()
            assert process.returncode == 0
        found = sent()
        assert sorted(found) == sorted(printed[: len(found)])


def test_the_feed_stops_at_the_present(monkeypatch, printed):
    now = pd.Timestamp("2000-01-03T12:00Z")
    past = [line for line in printed[:1_000] if pd.Timestamp(json.loads(line)["at"]) <= now]
    sent = []

    class Producer:
        def send(self, topic, keys, values):
            sent.extend(value.decode() for value in values)

        def flush(self):
            pass

    class TenTicks(Event):
        ticks = iter(range(10))

        def wait(self, seconds):
            time.sleep(seconds)
            if next(self.ticks, None) is None:
                self.set()
            return self.is_set()

    monkeypatch.setattr(time, "time", now.timestamp)
    feed.Feed(Config.model_validate(SETTINGS), 1e6, 1e6).run(Producer(), TenTicks())
    assert sent == past
