"""The reference, open alarms and recent quality outlive a replica."""

import pytest

from tests.support.events import event
from tests.support.simulation import Simulation


def broken(numbers):
    return [event(n) | {"x": 0} for n in numbers]


def alarmed(partitions=1):
    run = Simulation(partitions)
    service = run.start()
    for events in (map(event, range(4_000)), broken(range(4_000, 5_500))):
        run.send(events)
        run.run(20)
    assert drifting(service) == ["x"]
    return run, service


def drifting(service):
    return service.monitor.measurements().drifting_features


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_an_alarm_goes_on_after_a_restart_and_ends_when_the_feature_is_mended(end):
    run, old = alarmed()
    getattr(run, end)(old)
    new = run.start()
    run.run(90)
    assert new.monitor.recent.quality() == old.monitor.recent.quality()
    assert drifting(new) == ["x"]
    run.send(broken(range(6_000, 9_000)))
    run.run(20)
    assert drifting(new) == ["x"]
    run.send(map(event, range(9_000, 10_500)))
    run.run(20)
    assert drifting(new) == []


def test_a_new_replica_starts_from_the_alarm():
    run, first = alarmed(partitions=2)
    second = run.start()
    run.until(lambda: second.status.partitions == 1)
    run.run(10)
    assert drifting(first) == drifting(second) == ["x"]


def test_a_deploy_that_adds_a_feature_keeps_the_other_references():
    run, old = alarmed()
    run.stop(old)
    new = run.start(features={"z": "numeric"})
    run.send([each | {"z": n % 10} for n, each in enumerate(broken(range(6_000, 9_000)))])
    run.run(60)
    assert drifting(new) == ["x"]
    assert new.monitor.measurements().feature_drift["z"].score < 0.05
