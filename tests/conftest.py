import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Broker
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
