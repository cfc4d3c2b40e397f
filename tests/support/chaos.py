"""Steady traffic through replicas that suffer faults, and the audit afterwards."""

import random
import signal
import threading
import time
from collections import Counter

from tests.support.cluster import Deployment, until
from tests.support.events import SETTINGS, assert_same_predictions, event
from tests.support.faulty import STEPS

RATE, TICK = 1_000, 0.05
EPOCH = 1_600_000_000  # event n happens n seconds after this
WAIT, LABEL_DELAY = 2_000, 700


class Chaos:
    """With `late`, labels come on a second topic, and only for the class yes.

    On one partition without `late`, every prediction must equal an uninterrupted run's. Otherwise
    the order of learning varies, so the model is `textbook`, in which order does not matter.
    """

    def __init__(self, address, folder, client, partitions=1, replicas=1, late=False, seed=0):
        self.ordered, self.late, self.partitions = partitions == 1 and not late, late, partitions
        settings = SETTINGS | {"model": {"mode": "adaptive" if self.ordered else "textbook"}}
        if late:
            settings["events"] = SETTINGS["events"] | {"time": "at"}
            settings["labels"] = {"wait": f"{WAIT}s", "default": "no"}
        inputs = ["events", "labels"][: 1 + late]
        self.deployment = Deployment(address, folder, client, settings, partitions, inputs)
        self.random = random.Random(seed)
        self._fault_file = folder / f"{self.deployment.name}.fault"
        self._count, self._done = 0, threading.Event()
        self._feeder = threading.Thread(target=self._feed, daemon=True)
        self.replicas = [self._start() for _ in range(replicas)]

    def __enter__(self):
        for replica in self.replicas:
            replica.serving()
        self._feeder.start()
        self._await_progress()
        return self

    def __exit__(self, *_):
        self._done.set()
        self.deployment.__exit__()

    def kill(self):
        replica = self._busy_replica()
        time.sleep(self.random.random() / 5)
        replica.kill()
        self._replace(replica)

    def freeze(self):
        """Until the group has dropped it."""
        replica = self._busy_replica()
        time.sleep(self.random.random() / 5)
        replica.signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(3.5, 6))
        replica.signal(signal.SIGCONT)
        self._await_progress()

    def rebalance(self):
        """One replica joins, then another leaves."""
        self.replicas.append(self._start().serving())
        self.replicas.pop(0).stop()
        self._await_progress()

    def restart(self, broker):
        broker.stop()
        broker.start()
        self._await_progress()

    def fail(self, step=None, action=None):
        step = step or self.random.choice(STEPS + ["waiting"] * self.late)
        action = action or self.random.choice(["raise", "kill"])
        self._fault_file.write_text(f"{step} {action}")
        replica = self._busy_replica()
        seen = replica.log.count("injected:")
        replica.signal(signal.SIGUSR1)
        # A rebalance may have left it without work, and then the fault waits for later.
        until(lambda: replica.log.count("injected:") > seen or self._idle(replica))
        time.sleep(0.1)
        self._await_progress()

    def audit(self):
        """Return the number of events."""
        self._done.set()
        self._feeder.join()
        numbers = range(self._count)
        good = [self._event(n) for n in numbers if not _is_bad(n)]
        learned = sum("y" in each for each in good)
        if self.late:
            self._send_labels(range(self._count - LABEL_DELAY, self._count))
            last = {"id": "nobody", "y": "yes", "at": EPOCH + self._count + 2 * WAIT}
            self.deployment.send([last], topic=1)
        until(lambda: self._versions() == {learned}, 120)
        probes = [event(-n, False) | {"at": EPOCH + self._count + 2 * WAIT} for n in range(1, 41)]
        self.deployment.send(probes)
        expected = self.deployment.replayed(good + probes, labels=None)
        until(lambda: self._versions() and self._lag() == 0 and self._has(probes), 120)
        served = self.deployment.predictions()
        assert Counter(p["id"] for p in served) == Counter(p["id"] for p in expected)
        rejected = Counter(record.key().decode() for record in self.deployment.records("rejected"))
        assert rejected == Counter(f"e{n}" for n in numbers if _is_bad(n))
        if not self.ordered:
            by_id = {prediction["id"]: prediction for prediction in served}
            served, expected = [by_id[probe["id"]] for probe in probes], expected[-len(probes) :]
        assert_same_predictions(served, expected)
        return self._count

    def _event(self, number):
        return event(number, self.late or number % 5 != 4) | {"at": EPOCH + number}

    def _feed(self):
        while not self._done.wait(TICK):
            numbers = range(self._count, self._count + int(RATE * TICK))
            batch = [self._event(n) | ({"x": "many"} if _is_bad(n) else {}) for n in numbers]
            self.deployment.send([each | {"y": None} for each in batch] if self.late else batch)
            if self.late:
                self._send_labels(range(numbers.start - LABEL_DELAY, numbers.stop - LABEL_DELAY))
            self._count = numbers.stop

    def _send_labels(self, numbers):
        leavers = [n for n in numbers if n >= 0 and event(n)["y"] == "yes"]
        labels = [{"id": f"e{n}", "y": "yes", "at": EPOCH + n + LABEL_DELAY} for n in leavers]
        self.deployment.send(labels, topic=1)

    def _start(self):
        return self.deployment.start("tests.support.faulty", {"FAULT_FILE": str(self._fault_file)})

    def _replace(self, replica):
        self.replicas[self.replicas.index(replica)] = self._start().serving()
        self._await_progress()

    def _metrics(self, name):
        """Each replica's value. One that an injected fault has killed is started again."""
        values = []
        for at, replica in enumerate(self.replicas):
            if replica.process.poll() == -signal.SIGKILL:
                self.replicas[at] = replica = self._start().serving()
            try:
                values.append(replica.metric(name))
            except AssertionError:
                if replica.process.poll() != -signal.SIGKILL:
                    raise
                return self._metrics(name)
        return values

    def _idle(self, replica):
        return replica.process.poll() is None and "as a spare" in replica.log.splitlines()[-1]

    def _busy_replica(self):
        def busy():
            owned = self._metrics("assigned_partitions")
            return [replica for replica, n in zip(self.replicas, owned, strict=True) if n]

        return self.random.choice(until(busy))

    def _await_progress(self):
        commits = self._metrics("commits_total")
        until(lambda: sum(self._metrics("commits_total")) > sum(commits) + 3, 120, 0.2)

    def _versions(self):
        return set(self._metrics("model_version"))

    def _lag(self):
        return sum(self._metrics("consumer_lag_records"))

    def _has(self, probes):
        wanted = {probe["id"].encode() for probe in probes}
        return wanted <= {record.key() for record in self.deployment.records("predictions")}


def _is_bad(number):
    return number % 97 == 50
