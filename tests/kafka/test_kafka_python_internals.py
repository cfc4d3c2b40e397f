"""The private parts of kafka-python that `internals.py` rests on.

A change in one may break us in a way that only a rare fault would show. So when a digest differs,
read what changed, mend `internals.py` if need be, run the long fault benchmark, and record the new
digest here.
"""

import hashlib
import inspect
import re

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.consumer.fetcher import Fetcher
from kafka.coordinator.base import BaseCoordinator
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.record_accumulator import RecordAccumulator
from kafka.producer.sender import Sender
from kafka.producer.transaction_manager import TransactionManager
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_nb.kafka.clients.kafka_python import internals

DIGESTS = {
    Fetcher.PartitionRecords: "cf2214c6",
    Fetcher._parse_fetched_data: "3cd93b6d",
    DefaultRecordBatch.__init__: "8df1286e",
    Fetcher.fetch_records: "aec7275f",
    KafkaTCPTransport._sock_recv: "2594a6a6",
    KafkaTCPTransport._read_from_sock: "572fe643",
    KafkaNetClient.await_ready: "00aae296",
    KafkaConnectionManager._do_bootstrap: "2c76a7a9",
    KafkaConnectionManager.get_connection: "e18f019d",
    KafkaAdminClient._send_request_to_controller: "26d1551a",
    KafkaAdminClient._describe_configs_request: "af42bb50",
    KafkaConsumer.position: "c1bc7a6a",
    Sender._complete_batch: "6fa3de76",
    Sender._maybe_send_pending_request: "070dac10",
    BaseCoordinator.join_group_async: "f9b7d803",
    BaseCoordinator.maybe_leave_group_async: "9bf8fe5d",
    BaseCoordinator._do_heartbeat: "7bcdc4e4",
    BaseCoordinator._heartbeat_loop: "4b5e7d41",
    DefaultRecordBatchBuilder.build: "0ed66db7",
    MemoryRecordsBuilder: "096063c4",
    ProducerBatch.try_append: "5903f91a",
    RecordAccumulator.append: "834a501e",
    Sender._can_split: "b7ad82dd",
    Sender.force_close: "7963a0d2",
    KafkaProducer.send: "70c63bac",
    KafkaProducer.close: "431699b8",
    TransactionManager.maybe_add_partition_to_transaction: "5a10d0ec",
    BaseCoordinator.ensure_active_group: "4d30f3e5",
    BaseCoordinator.poll_heartbeat: "5c4786aa",
}


@pytest.mark.parametrize("part", DIGESTS, ids=lambda part: part.__qualname__)
def test_the_code_that_we_bypass_or_patch_is_as_we_read_it(part):
    assert hashlib.sha256(inspect.getsource(part).encode()).hexdigest()[:8] == DIGESTS[part]


def test_every_private_attribute_that_we_touch_exists():
    """Setting one that is gone would raise nothing."""
    owners = (
        *(*KafkaAdminClient.__mro__[:-1], BaseCoordinator, KafkaConnectionManager),
        *(KafkaConsumer, KafkaProducer, Fetcher, Sender, RecordAccumulator, KafkaTCPTransport),
        *(DefaultRecordBatch, DefaultRecordBatchBuilder, MemoryRecordsBuilder),
    )
    theirs = "".join(map(inspect.getsource, owners))
    ours = set(re.findall(r"(?<!self)\.(_[a-z]\w+)", inspect.getsource(internals)))
    assert len(ours) > 10
    assert [name for name in ours if not re.search(rf"(self\.|def ){name}\b", theirs)] == []
