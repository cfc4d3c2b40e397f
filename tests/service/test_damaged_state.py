"""A record with a good checksum and wrong contents is read, or refused with a message."""

import random
from collections import Counter
from copy import deepcopy

import pytest

from stream_nb.errors import StreamNBError
from stream_nb.labels.join import waiting_format
from stream_nb.service.model_log import entries, log
from tests.support.events import complete, left, scored
from tests.support.mutation import ROUNDS, mutated
from tests.support.simulation import Simulation

LATE = {"events": {"time": "at"}, "labels": {"wait": "30d", "default": "no"}}


def with_state(monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 3)
    run = Simulation(**LATE)
    service = run.start()
    run.send(scored(range(20), 0) + left(range(5), 3) + complete(31))
    run.run(6)
    run.send(scored(range(20, 30), 2) + scored(range(30, 40), 20) + left([31, 32], 32))
    run.send(complete(33))
    run.run(1)
    run.stop(service)
    run.send(scored(range(40, 45), 34) + left([33], 35) + complete(90))
    return run


@pytest.mark.parametrize(
    ("topic", "frame", "header"),
    [("s-model", entries._FRAME, 0), ("s-waiting", waiting_format._FRAME, 1)],
)
def test_no_damage_crashes_the_service(monkeypatch, topic, frame, header):
    stored, results = with_state(monkeypatch).kafka, Counter()
    for seed in [*range(ROUNDS), 519, 1189, 1833]:  # those once made the join spin
        run, chance = Simulation(**LATE), random.Random(seed)
        run.kafka.logs, run.kafka.offsets = deepcopy((stored.logs, stored.offsets))
        run.kafka.settings, run.kafka.ids = stored.settings, stored.ids
        run.kafka.replicas, run.kafka.clock.now = stored.replicas, stored.clock.now
        record = chance.choice([each for each in run.kafka.committed(topic) if each.value])
        body = bytes(frame.open(record.value))
        value = bytes(frame.seal(body[:header] + mutated(body[header:], chance)))
        run.kafka.log((topic, 0)).records[record.offset] = record._replace(value=value)
        service = run.start()
        try:
            for _ in range(15):
                service.step()
            results["read"] += 1
        except StreamNBError:
            results["refused"] += 1
        finally:
            service.close()
    assert results["read"] and results["refused"]
