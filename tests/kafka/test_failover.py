"""The clients on three brokers, while one of them dies."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from uuid import uuid4

from stream_nb.config import Config
from stream_nb.kafka.clients import connect
from stream_nb.kafka.protocols import CALL_SECONDS, KafkaFailure, Partition
from tests.support.broker import Cluster
from tests.support.cluster import CLIENTS, Deployment, merged, until
from tests.support.events import SETTINGS
from tests.support.programs import require


def test_no_call_hangs_or_answers_in_part_when_the_groups_coordinator_dies(tmp_path):
    require("java")
    require("mvn")
    with Cluster(tmp_path) as cluster, ExitStack() as stack, ThreadPoolExecutor(16) as threads:
        deployment = Deployment(cluster.address, tmp_path, "librdkafka", SETTINGS, partitions=3)
        partitions = [Partition(deployment.inputs[0], number) for number in range(3)]
        for number in range(3):
            deployment.send([(None, b"")] * (number + 1), partition=number)
        kafkas = [{"client": name, "properties": None} for name in CLIENTS]
        configs = [Config.model_validate(merged(deployment.settings, {"kafka": k})) for k in kafkas]
        clients = [connect(config.kafka, config.name) for config in configs]
        # Java hashes these two names alike, so their groups have one coordinator.
        names = [f"{deployment.name}-{end}" for end in ("Aa", "BB")]
        admins, producers = [], {}
        for client, name in zip(clients, names, strict=True):
            admins.append(stack.enter_context(closing(client.admin())))
            group = stack.enter_context(closing(client.group(name, deployment.inputs)))
            assignment = until(lambda group=group: group.poll(0.05))
            for _ in range(4):  # some will have a transaction coordinator that stays up
                producers[stack.enter_context(closing(client.producer(uuid4().hex)))] = assignment

        def send_offsets(producer):
            with suppress(KafkaFailure):
                producer.send_offsets({partitions[0]: 1}, producers[producer])

        def end_offsets(admin):
            with suppress(KafkaFailure):  # the first call may end just before the failover does
                return admin.end_offsets(partitions)
            return admin.end_offsets(partitions)

        for producer, assignment in producers.items():
            producer.begin()
            producer.send_offsets({partitions[0]: 0}, assignment)
        [described] = deployment.admin.describe_consumer_groups(names[:1]).values()
        cluster.brokers[described.result().coordinator.id].stop()
        began = time.monotonic()
        sends = [threads.submit(send_offsets, producer) for producer in producers]
        lookups = [threads.submit(end_offsets, admin) for admin in admins]
        for send in sends:
            send.result(began + 3 * CALL_SECONDS - time.monotonic())
        for lookup in lookups:
            assert lookup.result(60) == dict(zip(partitions, (1, 2, 3), strict=True))
