"""The clients on three brokers, while one of them dies."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial

from stream_nb.config import Config
from stream_nb.kafka import protocols
from stream_nb.kafka.clients import connect
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import KafkaFailure, Partition
from stream_nb.kafka.topics import InternalTopic, ensure_internal_topic, replication_factor
from tests.support.broker import Cluster
from tests.support.cluster import CLIENTS, Deployment, merged, until
from tests.support.events import SETTINGS
from tests.support.programs import require

# The broker's own default is one copy, and it replaces a dead leader sooner than Kafka would.
CLUSTER = {"default.replication.factor": 1, "broker.session.timeout.ms": 5000}
CLUSTER |= {"offsets.topic.num.partitions": 3, "transaction.state.log.num.partitions": 3}


def test_calls_go_on_in_place_when_the_groups_coordinator_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(protocols, "TRANSACTION_SECONDS", 60)
    require("java")
    require("mvn")
    with (
        Cluster(tmp_path, CLUSTER) as cluster,
        ExitStack() as stack,
        ThreadPoolExecutor(16) as threads,
    ):
        deployment = Deployment(cluster.address, tmp_path, "librdkafka", SETTINGS, partitions=0)
        [topic] = deployment.inputs
        deployment.create("events", 3, replicas=3)
        deployment.create("other", replicas=3)
        other = f"{deployment.name}-other"
        partitions = [Partition(topic, number) for number in range(3)]
        for number in range(3):
            deployment.send([(None, b"")] * (number + 1), partition=number)
        kafkas = [{"client": name, "properties": None} for name in CLIENTS]
        configs = [Config.model_validate(merged(deployment.settings, {"kafka": k})) for k in kafkas]
        clients = [connect(config.kafka, config.name) for config in configs]
        # Java hashes these two names alike, so their groups have one coordinator.
        names = [f"{deployment.name}-{end}" for end in ("Aa", "BB")]
        jobs, idle = [], []

        def commit(producer, assignment, name):
            # librdkafka may wait for the dead coordinator for ever, and then we give up on it.
            with suppress(KafkaFailure) if name == "librdkafka" else nullcontext():
                producer.send_offsets({partitions[0]: 1}, assignment)
                producer.commit()

        def transact(producer, assignment):
            producer.begin()
            producer.send(other, [None], [b""], 0)
            producer.send_offsets({partitions[0]: 1}, assignment)
            producer.commit()

        def administer(admin, own):
            assert admin.end_offsets(partitions) == dict(zip(partitions, (1, 2, 3), strict=True))
            assert admin.describe([own])[own].replicas == 3
            assert admin.topic_settings(own)["min.insync.replicas"] == "2"
            for number in range(3):
                admin.trim(Partition(own, number), 0)

        def follow(writer, consumer, own):
            ends = {Partition(own, number): 2 for number in range(3)}
            write(writer, own, b"after")
            assert [v for m in read_to(consumer, ends) for v in m.values] == [b"after"] * 3

        def write(producer, own, value):
            for number in range(3):
                producer.send(own, [None], [value], number)
            producer.flush()

        def hold(connection):
            return stack.enter_context(closing(connection))

        for client, config, name in zip(clients, configs, names, strict=True):
            admin, consumer = hold(client.admin()), hold(client.consumer())
            replicas = replication_factor(admin, config.kafka, [topic])
            ensure_internal_topic(admin, InternalTopic(name, 3, {}, {}), replicas)
            write(writer := hold(client.producer(None)), name, b"before")
            consumer.assign({Partition(name, number): 0 for number in range(3)})
            list(read_to(consumer, {Partition(name, number): 1 for number in range(3)}))
            jobs += [(administer, admin, name), (follow, writer, consumer, name)]
            assignment = until(partial(hold(client.group(name, [topic])).poll, 0.05))
            for number in range(3):  # Java hashes these ids to each of the coordinators
                producer = hold(client.producer(f"{name}-{config.kafka.client}-{number}"))
                producer.begin()
                producer.send_offsets({partitions[0]: 0}, assignment)
                jobs.append((commit, producer, assignment, config.kafka.client))
            producer = hold(client.producer(f"{name}-idle"))
            idle.append(partial(transact, producer, assignment))
            idle[-1]()
        [described] = deployment.admin.describe_consumer_groups(names[:1]).values()
        cluster.brokers[described.result().coordinator.id].stop()
        replaced = time.monotonic() + 9  # with Kafka's defaults
        for job in [threads.submit(*job) for job in jobs]:
            job.result(60)
        time.sleep(max(0, replaced - time.monotonic()))
        for commit_again in idle:  # it sat out the failover, and must not ask the dead coordinator
            commit_again()
