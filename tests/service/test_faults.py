"""The short form of `python -m benchmarks.faults`."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.activity_chaos import ActivityChaos
from tests.support.broker import Broker, Cluster
from tests.support.chaos import Chaos
from tests.support.cluster import CLIENTS, until
from tests.support.faulty import STEPS
from tests.support.programs import require


def test_a_failure_at_each_step_of_a_commit_changes_no_prediction(broker, tmp_path, client):
    with Chaos(broker, tmp_path, client) as chaos:
        for step in STEPS:
            chaos.fail(step, "raise")
        chaos.fail("commit", "kill")
        assert chaos.audit() > 1_000


def test_replicas_that_die_freeze_and_rebalance_lose_nothing(broker, tmp_path, client):
    with Chaos(broker, tmp_path, client, partitions=3, replicas=2, late=True, rate=500) as chaos:
        chaos.rebalance()
        chaos.freeze()
        chaos.kill()
        for step in ("waiting", "committed"):
            chaos.fail(step, "raise")
        assert chaos.audit() > 1_000


def test_running_features_come_through_the_same_faults(broker, tmp_path, client):
    with ActivityChaos(broker, tmp_path, client, partitions=3, replicas=2) as chaos:
        chaos.rebalance()
        chaos.kill()
        for step in ("features", "committed"):
            chaos.fail(step, "raise")
        assert chaos.audit() > 1_000


def test_both_clients_ride_out_a_broker_restart(tmp_path):
    require("java")
    require("mvn")
    with (
        Broker(tmp_path) as broker,
        Chaos(broker.address, tmp_path, "kafka-python", rate=200) as first,
        Chaos(broker.address, tmp_path, "librdkafka", rate=200) as second,
    ):
        broker.stop()
        for replica in first.replicas + second.replicas:
            until(lambda replica=replica: replica.get("/readyz") is None)
            assert replica.get("/healthz")
        broker.start()
        assert first.audit() and second.audit()
        for replica in first.replicas + second.replicas:
            assert all(line[:4].isdigit() for line in replica.log.splitlines()), replica.log


@pytest.mark.timeout(900)  # brokers start slowly on a busy machine
def test_both_clients_ride_out_failovers_on_three_brokers(tmp_path):
    require("java")
    require("mvn")
    shape = {"partitions": 3, "replicas": 2, "late": True, "production": True, "rate": 150}
    with Cluster(tmp_path) as cluster, ExitStack() as stack, ThreadPoolExecutor() as threads:

        def start(client, name):
            return stack.enter_context(Chaos(cluster.address, tmp_path, client, name=name, **shape))

        # Java hashes these two names alike, so their groups have one coordinator.
        first, second = threads.map(start, CLIENTS, ["Aa", "BB"])
        for chaos, role, how, down in [
            (first, "group coordinator", signal.SIGKILL, 25),
            (second, "transaction coordinator", signal.SIGTERM, 0),
        ]:
            cluster.restart(chaos.node(role), how, down)
            print(role, how.name, "paused", *threads.map(Chaos.recover, [first, second]))
        assert min(threads.map(Chaos.audit, [first, second])) > 1_000
