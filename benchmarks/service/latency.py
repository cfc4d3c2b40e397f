"""The time from producing an input record to reading its committed prediction."""

import json
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.service.workloads import STANDARD
from tests.support.cluster import Deployment

RATE, SECONDS, SETTLE_SECONDS = 5_000, 20, 2


def latency(cluster, client):
    """The median and the 99th percentile, in milliseconds."""
    records = list(replace(STANDARD, events=RATE * (SETTLE_SECONDS + SECONDS)).records())
    with Deployment(*cluster, client, STANDARD.settings()) as deployment:
        deployment.start().serving()
        with closing(deployment.consumer(**{"enable.auto.commit": False})) as consumer:
            consumer.assign([TopicPartition(f"{deployment.name}-predictions", 0, 0)])
            began, sent, delays = time.monotonic(), 0, []
            while len(delays) < len(records):
                due = min(len(records), int((time.monotonic() - began) * RATE))
                for key, value in records[sent:due]:
                    deployment.producer.produce(deployment.inputs[0], value, key)
                sent = due
                deployment.producer.poll(0)
                messages = consumer.consume(1_000, 0.002)
                now = time.time() * 1000  # a prediction's `time` is its input record's timestamp
                delays += [now - json.loads(message.value())["time"] for message in messages]
    return np.percentile(delays[RATE * SETTLE_SECONDS :], [50, 99])
