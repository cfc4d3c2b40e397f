"""The short form of `python -m benchmarks.faults`."""

import pytest

from tests.support.broker import Broker
from tests.support.chaos import Chaos
from tests.support.cluster import until
from tests.support.faulty import STEPS
from tests.support.programs import require


def test_a_failure_at_each_step_of_a_commit_changes_no_prediction(broker, tmp_path, client):
    with Chaos(broker, tmp_path, client) as chaos:
        for step in STEPS:
            chaos.fail(step, "raise")
        chaos.fail("commit", "kill")
        assert chaos.audit() > 1_000


@pytest.mark.parametrize("late", [False, True], ids=["instant labels", "late labels"])
def test_replicas_that_die_freeze_and_rebalance_lose_nothing(broker, tmp_path, client, late):
    with Chaos(broker, tmp_path, client, partitions=3, replicas=2, late=late) as chaos:
        chaos.rebalance()
        chaos.freeze()
        chaos.kill()
        for step in ["waiting", "committed"] if late else []:
            chaos.fail(step, "raise")
        assert chaos.audit() > 1_000


def test_both_clients_ride_out_a_broker_restart(tmp_path):
    require("java")
    require("mvn")
    with (
        Broker(tmp_path) as broker,
        Chaos(broker.address, tmp_path, "kafka-python") as first,
        Chaos(broker.address, tmp_path, "librdkafka") as second,
    ):
        broker.stop()
        for replica in first.replicas + second.replicas:
            until(lambda replica=replica: replica.get("/readyz") is None)
            assert replica.get("/healthz")
        broker.start()
        assert first.audit() and second.audit()
        for replica in first.replicas + second.replicas:
            assert all(line[:4].isdigit() for line in replica.log.splitlines()), replica.log
