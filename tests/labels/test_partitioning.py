import json
import zlib

import pytest
from kafka.partitioner.default import murmur2

from stream_nb.config import Config
from stream_nb.formats.deserializer import Records
from stream_nb.labels.watermark.partitioning import KeyCheck, mismatch
from stream_nb.labels.watermark.reports import LabelReport
from tests.support.events import SETTINGS, deserialize

WIDTH = 3
PLACERS = {
    "java": lambda key: (murmur2(key.encode()) & 0x7FFFFFFF) % WIDTH,
    "librdkafka": lambda key: zlib.crc32(key.encode()) % WIDTH,
    "own": lambda key: int(key[1:]) % WIDTH,
}


def facts(placer, count=300, prefix="c"):
    keys = [f"{prefix}{n}" for n in range(count)]
    values = [json.dumps({"id": f"c{n}", "x": 1}).encode() for n in range(count)]
    records = Records(
        values, int, list(map(str.encode, keys)), None, list(map(PLACERS[placer], keys))
    )
    keying = KeyCheck(WIDTH, {}, count)
    batch = deserialize(Config.model_validate(SETTINGS), records)
    keying.observe(batch, batch.events.has_features)
    return [keying.facts(number) for number in range(WIDTH)]


def verdict(events, labels):
    return mismatch([LabelReport(0, *pair) for pair in zip(events, labels, strict=True)])


@pytest.mark.parametrize("events", PLACERS)
@pytest.mark.parametrize("labels", PLACERS)
def test_only_the_same_partitioner_passes(events, labels):
    assert (verdict(facts(events), facts(labels)) is None) == (events == labels)


@pytest.mark.parametrize("placer", PLACERS)
@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_the_first_few_labels_raise_no_false_alarm(placer, count):
    assert verdict(facts(placer), facts(placer, count)) is None


def test_events_keyed_by_something_else_need_labels_keyed_so_too():
    by_account = facts("java", prefix="a")
    assert verdict(by_account, facts("java")) == "only the labels are keyed by their id"
    assert verdict(by_account, by_account) is None
