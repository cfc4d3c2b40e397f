"""How topics are created: their copies, their settings, and a cluster's policy."""

import subprocess
from contextlib import closing
from zipfile import ZipFile

import pytest

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.retrying_admin import RetryingAdmin
from stream_nb.kafka.protocols import Refused, TopicInfo
from stream_nb.kafka.topics import InternalTopic, ensure_internal_topic, replication_factor
from tests.support.broker import Broker, fetch_jars
from tests.support.memory_kafka import MemoryKafka
from tests.support.programs import require

POLICY = """
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;

public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void configure(Map<String, ?> settings) {}
    public void close() {}
    public void validate(RequestMetadata request) {
        for (String key : request.configs().keySet())
            if (request.topic().startsWith("closed") || key.matches("segment.*|.*lag.ms|unclean.*"))
                throw new PolicyViolationException("forbidden: " + key);
    }
}
"""


def compacted(name):
    return InternalTopic(name, 1, {"cleanup.policy": "compact"}, {"max.compaction.lag.ms": "9999"})


@pytest.mark.parametrize(
    ("configured", "inputs", "default", "expected"),
    [(None, 3, 1, 3), (None, 1, 3, 3), (None, 3, None, 3), (None, 1, None, None), (2, 3, 3, 2)],
)
def test_our_topics_are_as_safe_as_the_input(configured, inputs, default, expected):
    kafka = MemoryKafka()
    kafka.create("events", replicas=inputs)
    admin = kafka.client().admin()
    admin.default_replicas = lambda: default
    config = KafkaConfig(replication_factor=configured)
    assert replication_factor(admin, config, ["events", "missing"]) == expected


@pytest.mark.parametrize(("replicas", "in_sync"), [(1, "1"), (2, "1"), (3, "2"), (5, "3")])
def test_a_new_topic_outlasts_a_broker_and_loses_nothing(replicas, in_sync):
    kafka = MemoryKafka()
    ensure_internal_topic(kafka.client().admin(), compacted("t"), replicas)
    assert (kafka.replicas["t"], kafka.settings["t"]["min.insync.replicas"]) == (replicas, in_sync)
    assert kafka.settings["t"]["unclean.leader.election.enable"] == "false"


def test_an_old_topic_with_too_few_copies_opens_and_is_reported(caplog):
    kafka = MemoryKafka()
    kafka.create("t", settings={"cleanup.policy": "compact"})
    ensure_internal_topic(kafka.client().admin(), compacted("t"), 3)
    [record] = caplog.records
    assert record.levelname == "ERROR"
    assert "t has a replication factor of 1, and needs 3" in record.message


def test_a_broker_that_has_not_heard_of_a_topic_does_not_make_it_vanish():
    found = {"t": TopicInfo("id", 1, 1)}
    answers, admin = iter([found, {}, {}, found]), RetryingAdmin(set())
    admin._describe = lambda _: next(answers)
    assert [admin.describe(["t"]), admin.describe(["t"])] == [found, found]


@pytest.fixture(scope="module")
def policed(tmp_path_factory):
    require("mvn")
    folder = tmp_path_factory.mktemp("policed")
    (folder / "Policy.java").write_text(POLICY)
    jars = f"{fetch_jars()}/*"
    subprocess.run([require("javac"), "-cp", jars, folder / "Policy.java"], check=True)
    with pytest.MonkeyPatch.context() as patch:  # the policy joins the broker's class path
        (folder / "jars").mkdir()
        for jar in fetch_jars().glob("*.jar"):
            (folder / "jars" / jar.name).symlink_to(jar)
        with ZipFile(folder / "jars" / "policy.jar", "w") as jar:
            jar.write(folder / "Policy.class", "Policy.class")
        patch.setattr("tests.support.broker.fetch_jars", lambda: folder / "jars")
        broker = Broker(folder, settings={"create.topic.policy.class.name": "Policy"})
    with broker:
        yield broker.address


def test_only_the_settings_that_a_policy_forbids_are_given_up(policed, client):
    config = KafkaConfig(bootstrap_servers=policed, client=client)
    with closing(connect(config, "name").admin()) as admin:
        ensure_internal_topic(admin, compacted(client), 1)
        settings = admin.topic_settings(client)
        assert settings["cleanup.policy"] == "compact"
        assert settings["max.compaction.lag.ms"] != "9999"
        with pytest.raises(Refused, match=r"(?s)topic closed is missing.*forbidden: cleanup"):
            ensure_internal_topic(admin, compacted("closed"), 1)
