"""Topics that differ in their fields, their envelopes or how their keys are written."""

import json

from tests.support.events import DAY, START, complete, scored
from tests.support.simulation import Simulation

LATE = {"wait": "5d", "default": "no", "grace": "0s"}


def late_labels(partitions, key):
    """Scores in plain JSON, and cancellations from a database, keyed as `key` says."""
    own = {
        "envelope": "debezium",
        "id": "who",
        "label": "left",
        "time": "on",
        "time_format": "days",
    }
    run = Simulation(
        partitions,
        ("events", "cancellations"),
        events={"time": "at", "by_topic": {"cancellations": own}},
        labels=LATE,
    )
    run.kafka.clock.now = START + 30 * DAY
    run.send(scored(range(300), 0))
    rows = [{"who": f"e{n}", "left": "yes", "on": START // DAY + 2} for n in range(100)]
    run.send([(key(r["who"]), json.dumps({"op": "c", "after": r}).encode()) for r in rows], 1)
    run.send(complete(20))
    return run, run.start()


def test_each_topic_is_read_by_its_own_settings():
    run, _ = late_labels(1, lambda who: json.dumps({"who": who}).encode())
    run.until(lambda: run.learned() == {"yes": 100, "no": 200})
    assert not run.kafka.committed("s-rejected")


def test_labels_whose_keys_are_serialized_in_another_way_give_no_wrong_default():
    run, service = late_labels(3, lambda who: json.dumps({"who": who}).encode())
    run.until(lambda: service.status.misaligned)
    run.run(60)
    assert "no" not in run.learned()
