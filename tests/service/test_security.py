"""TLS, mutual TLS, SASL and ACLs, against a broker that demands them."""

import shutil
from contextlib import closing

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka.clients import connect
from stream_nb.kafka.protocols import Refused
from stream_nb.kafka.topics import InternalTopic, ensure_internal_topic
from tests.support.broker import Broker
from tests.support.certificates import certify
from tests.support.cluster import Deployment, until
from tests.support.events import SETTINGS, events
from tests.support.forked import Forked
from tests.support.programs import require

PASSWORD = "s3cret-Pa55"
LOGIN = "org.apache.kafka.common.security.{} required{};"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    require("java")
    require("mvn")
    folder = tmp_path_factory.mktemp("secured")
    for name, signer in (("ca", None), ("stranger", None), ("broker", "ca"), ("client", "ca")):
        certify(folder, name, signer, PASSWORD if name == "client" else None)
    pem = folder / "broker.pem"
    pem.write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
    (folder / "password").write_text(PASSWORD + "\n")
    scram = LOGIN.format("scram.ScramLoginModule", "")
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": LOGIN.format(
            "plain.PlainLoginModule", f' user_service="{PASSWORD}"'
        ),
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=service,password={PASSWORD}]" for n in (256, 512)]
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL"}
    with Broker(folder, None, listeners, settings, users) as broker:
        yield broker


@pytest.fixture
def deployment(secured, tmp_path, client):
    settings = SETTINGS | {"http": {"port": 0}}
    with Deployment(secured.address, tmp_path, client, settings, popen=Forked) as made:
        yield made


def kafka(secured, listener, host="127.0.0.1", **changes):
    properties = {"security.protocol": "ssl", "ssl.ca.location": str(secured.directory / "ca.crt")}
    if listener == "MUTUAL":
        properties["ssl.certificate.location"] = str(secured.directory / "client.crt")
        properties["ssl.key.location"] = str(secured.directory / "client.key")
        properties["ssl.key.password"] = PASSWORD
    if listener == "LOGIN":
        properties |= {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
        properties["sasl.username"] = "service"
        properties["sasl.password"] = f"${{file:{secured.directory / 'password'}}}"
    properties |= {key.replace("_", "."): value for key, value in changes.items()}
    return {"bootstrap_servers": f"{host}:{secured.ports[listener]}", "properties": properties}


def grant(
    deployment, *kinds, topic=("READ", "WRITE", "CREATE", "DELETE", "DESCRIBE_CONFIGS"), suffix=""
):
    """The ACLs that docs/security.md lists."""
    operations = {"TOPIC": topic, "GROUP": ["READ"], "TRANSACTIONAL_ID": ["WRITE"]}
    bindings = [
        AclBinding(
            ResourceType[kind],
            deployment.name + suffix,
            ResourcePatternType.PREFIXED,
            "User:service",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for kind in kinds or operations
        for operation in operations[kind]
    ]
    for created in deployment.admin.create_acls(bindings).values():
        created.result()


@pytest.mark.parametrize("listener", ["MUTUAL", "LOGIN"])
def test_the_service_runs_on_a_secured_cluster(secured, deployment, listener):
    grant(deployment)
    deployment.send(events(0, 10))
    service = deployment.start(kafka=kafka(secured, listener))
    service.reaches("model_version", 8)
    assert PASSWORD not in service.log + service.get("/metrics") + service.get("/")


def test_without_an_acl_for_the_history_it_runs_and_says_what_to_grant(secured, deployment):
    grant(deployment, "GROUP", "TRANSACTIONAL_ID")
    for topic in ("events", "predictions", "rejected", "model"):
        grant(deployment, "TOPIC", suffix=f"-{topic}")
    deployment.send(events(0, 10))
    service = deployment.start(kafka=kafka(secured, "LOGIN"))
    service.reaches("history_failing", 1)
    assert f"Grant Create, Read and Write on the topic {deployment.name}-history" in service.log
    deployment.send(events(10, 20))
    service.reaches("model_version", 16)


def test_plain_tls_and_scram_connect(secured, deployment):
    grant(deployment)
    deployment.create("predictions")
    deployment.producer.produce(f"{deployment.name}-predictions", b"seen")
    deployment.producer.flush(10)
    ways = [
        kafka(secured, "TLS"),
        kafka(secured, "TLS", "localhost", ssl_endpoint_identification_algorithm="none"),
        kafka(secured, "LOGIN", sasl_mechanism="SCRAM-SHA-256", sasl_password="${env:SECRET}"),
        kafka(secured, "LOGIN", sasl_mechanism="scram-sha-512"),
    ]
    for way in ways:
        done = deployment.command("tail", "--exit", environment={"SECRET": PASSWORD}, kafka=way)
        assert done.stdout == "seen\n"


@pytest.mark.parametrize("fault", ["authority", "host", "password"])
def test_a_wrong_certificate_or_password_is_refused_by_name(secured, deployment, fault):
    way, cause = {
        "authority": (
            kafka(secured, "TLS", ssl_ca_location=str(secured.directory / "stranger.crt")),
            "certificate verify failed",
        ),
        "host": (kafka(secured, "TLS", "localhost"), "certificate verify failed"),
        "password": (kafka(secured, "LOGIN", sasl_password="wrong-Pa55"), "authentication failed"),
    }[fault]
    message = deployment.command("tail", status=1, kafka=way).stderr
    assert cause in message.lower(), message
    assert "Pa55" not in message


def test_rotated_files_are_read_for_the_next_connection(secured, client, tmp_path):
    authority, password = tmp_path / "ca.crt", tmp_path / "password"
    shutil.copy(secured.directory / "stranger.crt", authority)
    password.write_text("expired")
    files = {"ssl_ca_location": str(authority), "sasl_password": f"${{file:{password}}}"}
    made = connect(KafkaConfig(client=client, **kafka(secured, "LOGIN", **files)), "name")
    shutil.copy(secured.directory / "ca.crt", authority)
    password.write_text(PASSWORD)
    with closing(made.admin()) as admin:
        assert admin.default_replicas() is None  # it is logged in, and has no ACL on the cluster


def test_settings_that_we_may_not_see_are_put_down_to_the_acl(secured, deployment, client):
    grant(deployment, "TOPIC", topic=["READ"])
    [topic], config = deployment.inputs, KafkaConfig(client=client, **kafka(secured, "LOGIN"))
    with closing(connect(config, "name").admin()) as admin:
        until(lambda: admin.describe([topic]))
        with pytest.raises(Refused, match="grant the DescribeConfigs ACL"):
            ensure_internal_topic(admin, InternalTopic(topic, 1, {}, {}), 1)


@pytest.mark.parametrize("granted", ["GROUP", "TRANSACTIONAL_ID"])
def test_a_missing_acl_stops_the_service_with_its_name(secured, deployment, granted):
    grant(deployment, "TOPIC", granted)
    message = deployment.command("run", status=1, kafka=kafka(secured, "LOGIN")).stderr
    assert ("transactional" if granted == "GROUP" else "group") in message.lower()
    assert "authorization" in message.lower()
