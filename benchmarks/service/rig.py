"""A broker, a loaded topic, and one stopwatch for every contender."""

import math
import os
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.support.broker import Broker
from tests.support.cluster import Deployment

WATCHED = ("/metrics", "/state.json")
PEER_SECONDS = 10  # a peer is stopped after this long, since its speed is known by then


@dataclass
class Result:
    rate: float
    megabytes: float


@contextmanager
def kafka():
    """Yield an address and a scratch folder."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield (
            os.environ.get("KAFKA_BOOTSTRAP") or stack.enter_context(Broker(folder)).address,
            folder,
        )


@contextmanager
def loaded(cluster, workload):
    """A deployment whose input topic holds the workload."""
    with Deployment(*cluster, "librdkafka", workload.settings(), workload.partitions) as source:
        source.settings["kafka"]["properties"] = {}
        source.send(workload.records())
        yield source


@contextmanager
def contender(source, workload, client):
    """A new name, and so a new group and model, on the same input."""
    settings = {key: value for key, value in source.settings.items() if key != "name"}
    with Deployment(source.address, source.folder, client, settings, partitions=0) as deployment:
        deployment.settings["kafka"]["client"] = client
        deployment.create("predictions", workload.partitions)
        deployment.create("rejected")
        yield deployment


def race(source, workload, client, peer=None, **changes):
    with contender(source, workload, client) as deployment:
        if peer:
            environment = {
                "PEER": peer,
                "CLASSES": str(workload.classes),
                "FORMAT": workload.format,
            }
            process = deployment.start("benchmarks.service.peers", environment)
        else:
            process = deployment.start(**changes)
        result = Result(clock(deployment, workload, process, peer), process.peak_megabytes())
        if not peer:
            process.reaches("records_total", workload.events)
        return result


def clock(deployment, workload, process, peer=None, warm=0, mark=lambda done: None):
    """Events a second, from the first output that a `read_committed` consumer could see.

    Meanwhile the service's metrics and status page are fetched every second. The clock starts
    after `warm` events, and `mark` hears of each count from then on.
    """
    limit, next_fetch = PEER_SECONDS if peer else math.inf, 0
    outputs = [TopicPartition(f"{deployment.name}-rejected", 0)]
    outputs += [
        TopicPartition(f"{deployment.name}-predictions", n) for n in range(workload.partitions)
    ]
    wanted = dict.fromkeys(outputs, OffsetSpec.latest())
    first = last = None
    while not last or (last[1] < workload.events and last[0] - first[0] < limit):
        assert process.process.poll() is None, process.log
        time.sleep(0.02)
        if last and not peer and time.monotonic() > next_fetch:
            next_fetch = time.monotonic() + 1
            threading.Thread(target=lambda: list(map(process.get, WATCHED)), daemon=True).start()
        ends = deployment.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED)
        done = sum(end.result().offset for end in ends.values())  # markers add a trifle
        if done > (last[1] if last else warm):
            mark(done)
            last = time.monotonic(), done
            first = first or last
    return (min(last[1], workload.events) - first[1]) / (last[0] - first[0])
