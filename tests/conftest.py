import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker
from tests.support.cluster import CLIENTS, Deployment, merged
from tests.support.events import SETTINGS
from tests.support.forked import Forked
from tests.support.programs import require

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """HOST:PORT of real Apache Kafka: KAFKA_BOOTSTRAP, or one started for this test run."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        yield address
        return
    require("java")
    require("mvn")
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started.address


@pytest.fixture(scope="session")
def registry():
    """The URL of a real Schema Registry."""
    from tests.support.registry import apicurio

    require("java")
    require("mvn")
    with apicurio() as url:
        yield url


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def deploy(broker, tmp_path):
    with ExitStack() as stack:

        def make(client="librdkafka", partitions=1, inputs=("events",), **changes):
            settings = merged(SETTINGS, changes)
            return stack.enter_context(
                Deployment(broker, tmp_path, client, settings, partitions, inputs, popen=Forked)
            )

        yield make
