"""`init --topic` on a real broker and registry: the service runs on its draft."""

import json

import yaml
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.support import forked
from tests.support.events import DAY, START, events
from tests.support.framed import record


def init(deployment, *options, status=0):
    done = forked.run("init", "--bootstrap", deployment.address, *options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr if status else done.stdout


def adopt(deployment, drafted):
    """All but its names, so that the test's topics are cleaned up."""
    settings = yaml.safe_load(drafted)
    assert settings["kafka"]["input_topics"] == deployment.inputs
    assert settings["kafka"]["bootstrap_servers"] == deployment.address
    deployment.settings = settings | {key: deployment.settings[key] for key in ("name", "kafka")}
    return settings


def test_a_table_in_avro_and_no_secret_in_its_draft(deploy, registry, client):
    deployment = deploy(client, partitions=2)
    (topic,) = deployment.inputs
    at = {"type": "long", "logicalType": "timestamp-micros"}
    schema = record("E", id="string", at=at, x="double", plan="string", y=["null", "string"])
    write = AvroSerializer(SchemaRegistryClient({"url": registry}), json.dumps(schema))
    rows = [{"y": None, "at": (START + n) * 10**6} | row for n, row in enumerate(events(0, 500))]
    context = SerializationContext(topic, "value")
    deployment.send((row["id"].encode(), write(row, context)) for row in rows)
    options = "--topic", topic, "--label", "y"
    assert "set schema_registry.url" in init(deployment, *options, status=2)
    login = {"url": registry, "properties": {"basic.auth.user.info": "me:s3cret"}}
    path = deployment.folder / "cluster.yaml"
    path.write_text(yaml.safe_dump({"kafka": {"client": client}, "schema_registry": login}))
    drafted = init(deployment, *options, "-c", path)
    assert "basic.auth.user.info" in drafted and "s3cret" not in drafted
    settings = adopt(deployment, drafted)
    assert settings["events"] == {"label": "y", "id": "id", "time": "at"}
    assert settings["features"] == {"x": "numeric", "plan": "categorical"}
    deployment.start().serving().reaches("records_total", 500)
    assert {p["id"]: p["time"] for p in deployment.predictions()} == {
        row["id"]: row["at"] // 1000 for row in rows
    }


def test_a_log_whose_id_and_time_are_the_records_own(deploy):
    deployment = deploy()
    (topic,) = deployment.inputs
    assert f"the topic {topic} has no records" in init(deployment, "--topic", topic, status=1)
    assert "does not exist" in init(deployment, "--topic", f"{topic}-x", status=1)
    for day in range(90):
        active = [(b"c%d" % n, n) for n in range(day, 120)]
        kinds = {key: "cancel" if n == day else "login" for key, n in active}
        records = [(k, json.dumps({"type": kind}, indent=1).encode()) for k, kind in kinds.items()]
        deployment.send(records, timestamp=(START + day * DAY) * 1000)
    settings = adopt(deployment, init(deployment, "--topic", topic))
    assert not settings["events"] and settings["labels"]["when"] == {"yes": {"type": "cancel"}}
    deployment.start().serving().reaches("records_total", sum(120 - day for day in range(90)))
    assert not list(deployment.records("rejected"))
    assert "c119" in {p["id"] for p in deployment.predictions()}
