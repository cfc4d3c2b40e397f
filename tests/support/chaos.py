"""Steady traffic through replicas and brokers that suffer faults, and the audit afterwards."""

import json
import random
import re
import signal
import time
from collections import Counter
from contextlib import closing

from kafka import KafkaAdminClient

from stream_nb.model import snapshot
from tests.support.cluster import Deployment, until
from tests.support.events import SETTINGS, assert_same_predictions, event
from tests.support.faulty import STEPS
from tests.support.traffic import GRACE, LABEL_DELAY, WAIT, Feed, Watcher, is_bad

ROLES = [
    "group coordinator",
    "transaction coordinator",
    "input leader",
    "model leader",
    "controller",
]
PATIENCE = 120  # seconds; then it is a hang


class Chaos:
    """A fault returns once every partition has caught up, with each one's longest pause.

    On one partition without `late`, every prediction must equal an uninterrupted run's. Otherwise
    the order of learning varies. The model is then `textbook`, in which order does not matter,
    unless `production` asks for the service's defaults: `adaptive`, and its own timeouts.
    """

    feed_class, watcher_class = Feed, Watcher

    def __init__(
        self,
        address,
        folder,
        client,
        partitions=1,
        replicas=1,
        late=False,
        seed=0,
        production=False,
        name=None,
        instance_id=None,
        rate=None,
    ):
        self.ordered, self.late = partitions == 1 and not late, late
        self.partitions, self.production, self._instance_id = partitions, production, instance_id
        self._adaptive = self.ordered or production
        inputs = ["events", "labels"][: 1 + late]
        self.deployment = Deployment(
            address, folder, client, self.settings(), partitions, inputs, name
        )
        self.random = random.Random(seed)
        self._fault_file = self.deployment.folder / f"{self.deployment.name}.fault"
        rate = rate or (500 if production else 1_000)
        self._feed = self.feed_class(self.deployment, rate, late)
        self._watcher = self.watcher_class(self.deployment, partitions)
        self.replicas = [self._start() for _ in range(replicas)]

    def settings(self):
        settings = SETTINGS | {"model": {"mode": "adaptive" if self._adaptive else "textbook"}}
        if self.late:
            settings["events"] = SETTINGS["events"] | {"time": "at"}
            settings["labels"] = {"wait": f"{WAIT}s", "grace": f"{GRACE}s", "default": "no"}
        if self.production:
            settings["kafka"] = {"properties": None, "instance_id": self._instance_id}
        return settings

    def __enter__(self):
        try:
            for replica in self.replicas:
                replica.serving()
            self._feed.start()
            self._watcher.start()
            self.recover()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, failure=None, *_):
        if failure:
            for replica in self.replicas:
                replica.signal(signal.SIGQUIT)  # logs its stacks
            time.sleep(0.5)
        self._feed.stop()
        self._watcher.stop()
        self.deployment.__exit__(keep_topics=bool(failure))

    def kill(self):
        replica = self._busy_replica()
        time.sleep(self.random.random() / 5)
        replica.kill()
        self.replicas[self.replicas.index(replica)] = self._start()
        return self.recover()

    def freeze(self):
        """Until the group has dropped it."""
        replica = self._busy_replica()
        time.sleep(self.random.random() / 5)
        replica.signal(signal.SIGSTOP)
        time.sleep((10 if self.production else 3) + self.random.uniform(0.5, 3))
        replica.signal(signal.SIGCONT)
        return self.recover()

    def rebalance(self):
        """One replica joins, then another leaves."""
        self.replicas.append(self._start().serving())
        self.replicas.pop(0).stop()
        return self.recover()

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
        return self.recover()

    def restart(self, cluster, role, how, down=0):
        """Restart the broker that has one of the ROLES."""
        cluster.restart(self.node(role), how, down)
        return self.recover()

    def roll(self, cluster):
        for node in cluster.brokers:
            cluster.restart(node, signal.SIGTERM)
        return self.recover()

    def node(self, role):
        name, admin = self.deployment.name, self.deployment.new_admin()  # with nothing stale cached
        if role == "group coordinator":
            return admin.describe_consumer_groups([name])[name].result().coordinator.id
        if role.endswith("leader"):
            inputs = self.deployment.inputs
            topic = self.random.choice(inputs if role == "input leader" else [f"{name}-model"])
            partitions = admin.list_topics(topic, 30).topics[topic].partitions
            return partitions[self.random.randrange(len(partitions))].leader
        with closing(KafkaAdminClient(bootstrap_servers=self.deployment.address)) as admin:
            if role == "controller":
                return admin.describe_metadata_quorum()["topics"][0]["partitions"][0]["leader_id"]

            def coordinators():
                found = admin.list_transactions(state_filters=["Ongoing"])
                return [n for n in found for t in found[n] if t.transactional_id.startswith(name)]

            return self.random.choice(until(coordinators))

    def recover(self):
        """Wait until each replica is ready, and has committed what was sent after that."""

        def all_ready():
            ready = all(self._metrics("ready"))
            owned = self._metrics("assigned_partitions")
            shared = all(owned) or self.partitions < len(owned)
            return ready and shared and sum(owned) == self.partitions * (1 + self.late)

        def caught_up():
            self._replace_killed()
            return min(self._watcher.newest) >= sent

        until(all_ready, PATIENCE, 0.25)
        sent = self._feed.count + self._feed.rate // 4
        until(caught_up, PATIENCE)
        return self._watcher.pauses()

    def waiting(self):
        return int(sum(self._metrics("waiting_predictions")))

    def audit(self):
        """Return the number of events."""
        feed = self._feed
        self.recover()
        if self.late:
            self._check_defaults_keep_pace()
        self._watcher.stop()
        end = feed.finish()
        numbers = range(feed.count)
        truth = Counter(feed.event(n).get("y") for n in numbers if not is_bad(n))
        del truth[None]
        self._check_models(truth)
        probes = [event(-n, False) | {"at": end} for n in range(1, 41)]
        feed.send(probes)
        ids = [f"e{n}" for n in numbers if not is_bad(n)] + [probe["id"] for probe in probes]
        until(lambda: self._keys("predictions").keys() >= set(ids[-200:]), PATIENCE, 0.5)
        _assert_once_each(self._keys("predictions"), ids)
        _assert_once_each(self._keys("rejected"), [f"e{n}" for n in numbers if is_bad(n)])
        if self.ordered or not self._adaptive:
            self._compare_with_replay(probes)
        assert all(replica.get("/healthz") for replica in self.replicas)
        return feed.count

    def _check_defaults_keep_pace(self):
        """While traffic flows, all that is due by now is learned, and each owner gives defaults."""
        labels_reach = self._feed.labelled + LABEL_DELAY  # on slow brokers, they trail the events
        due = sum(not is_bad(n) for n in range(labels_reach - WAIT - GRACE))
        before = self._metrics("labels_total", outcome="defaulted")

        def kept_pace():
            now = self._metrics("labels_total", outcome="defaulted")
            giving = sum(new > old for new, old in zip(now, before, strict=True))
            owners = min(self.partitions, len(self.replicas))
            return giving >= owners and min(self._metrics("model_version")) >= due

        until(kept_pace, PATIENCE, 0.25)

    def _check_models(self, truth):
        def caught_up():
            return min(self._metrics("model_version")) >= truth.total()

        try:
            until(caught_up, PATIENCE, 0.25)
        except AssertionError as error:
            versions = self._metrics("model_version")
            raise AssertionError(f"{versions} examples learned, of {truth.total()}") from error
        for replica in self.replicas:
            replica.signal(signal.SIGUSR2)
            [counts] = until(lambda replica=replica: re.findall("classes: (.*)\n", replica.log))
            assert json.loads(counts) == truth, f"{replica.log_path} has {counts}, not {truth}"
        path = self.deployment.folder / f"{self.deployment.name}.snap"
        self.deployment.command("model", "export", path)
        counts = snapshot.loads(path.read_bytes()).class_counts()
        assert counts == truth, f"the export has {counts}, not {truth}"

    def _compare_with_replay(self, probes):
        good = [self._feed.event(n) for n in range(self._feed.count) if not is_bad(n)]
        expected = self.deployment.replayed(good + probes, labels=None)
        served = self.deployment.predictions()
        if not self.ordered:
            by_id = {prediction["id"]: prediction for prediction in served}
            served, expected = [by_id[probe["id"]] for probe in probes], expected[-len(probes) :]
        assert_same_predictions(served, expected)

    def _keys(self, topic):
        return Counter(record.key().decode() for record in self.deployment.records(topic))

    def _start(self):
        environment = {"FAULT_FILE": str(self._fault_file), "PRODUCTION": "1" * self.production}
        return self.deployment.start("tests.support.faulty", environment)

    def _replace_killed(self):
        """Only an injected fault may end a replica."""
        for at, replica in enumerate(self.replicas):
            if (status := replica.process.poll()) is not None:
                injected = status == -signal.SIGKILL and re.search(
                    r"injected: \w+ kill", replica.log
                )
                assert injected, f"{replica.log_path} exited with {status}:\n{replica.log[-3000:]}"
                self.replicas[at] = self._start()

    def _metrics(self, name, **labels):
        """Each replica's value."""
        self._replace_killed()
        try:
            return [replica.metric(name, **labels) for replica in self.replicas]
        except AssertionError:  # one has just ended
            return self._metrics(name, **labels)

    def _idle(self, replica):
        return replica.process.poll() is None and "as a spare" in replica.log.splitlines()[-1]

    def _busy_replica(self):
        def busy():
            owned = self._metrics("assigned_partitions")
            return [replica for replica, n in zip(self.replicas, owned, strict=True) if n]

        return self.random.choice(until(busy))


def _assert_once_each(found, ids):
    lost, extra = list(Counter(ids) - found), list(found - Counter(ids))
    assert not (lost or extra), f"{len(lost)} lost {lost[:9]}, {len(extra)} extra {extra[:9]}"
