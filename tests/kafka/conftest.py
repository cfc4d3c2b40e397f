from contextlib import ExitStack

import pytest

from tests.support.cluster import CLIENTS, Deployment, merged
from tests.support.events import SETTINGS


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def deploy(broker, tmp_path):
    with ExitStack() as stack:

        def make(client="librdkafka", partitions=1, inputs=("events",), **changes):
            settings = merged(SETTINGS, changes)
            deployment = Deployment(broker, tmp_path, client, settings, partitions, inputs)
            return stack.enter_context(deployment)

        yield make
