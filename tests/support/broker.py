"""Real Apache Kafka on loopback, from Maven's artifacts: one broker, or a cluster of three.

`python -m tests.support.broker` (`make kafka`) runs one broker on 127.0.0.1:9092 until Ctrl-C.
The environment variable KAFKA_VERSION chooses the release.
"""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# 4.3.1 to 4.4.0 can leave a transaction hanging on a partition that has no leader: KAFKA-20734.
VERSION = os.environ.get("KAFKA_VERSION") or "4.0.2"
POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".kafka"
JAVA_OPTIONS = [
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
]
# One copy of everything, and short waits. A cluster has Kafka's own defaults instead.
SINGLE_NODE = {
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch_jars(pom=POM):
    jars = CACHE / f"{VERSION}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-Dkafka.version={VERSION}"]
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # no test process may start on another's half-copied jars
        if not (jars / "complete").exists():
            subprocess.run(
                ["mvn", "-q", "-B", "-f", pom, *goal, f"-DoutputDirectory={jars}"], check=True
            )
            (jars / "complete").touch()
    return jars


class Broker:
    """`listeners` adds {name: protocol}, each on a free port; `settings` adds broker settings."""

    def __init__(
        self, directory, port=None, listeners=(), settings=(), format_options=(), node=1, voters=()
    ):
        """`voters` is for a node of a cluster: each node's controller port."""
        self.directory, self.node = Path(directory), node
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **dict(listeners)}
        self.ports = {name: free_port() for name in protocols} | {"PLAINTEXT": port or free_port()}
        quorum = dict(voters) or {node: self.ports["CONTROLLER"]}
        self.ports["CONTROLLER"] = quorum[node]
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        urls = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p}" for n, p in quorum.items()),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": urls,
            "advertised.listeners": urls,
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": self.directory / "data",
            "auto.create.topics.enable": "false",
            **({} if voters else SINGLE_NODE),
            **dict(settings),
        }
        self._properties = self.directory / "server.properties"
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        # Full compilation pays only in a long benchmark; a cluster's nodes restart often.
        quick = ["-XX:TieredStopAtLevel=1"] if voters or "pytest" in sys.modules else []
        self._java = ["java", *JAVA_OPTIONS, *quick, "-cp", f"{fetch_jars()}/*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "c3RyZWFtLW5iLWJyb2tlcg"]
        subprocess.run(
            [*self._java, *storage, "-c", self._properties, *format_options],
            check=True,
            capture_output=True,
        )
        self.process = None

    def start(self, among=()):
        """Returns once it lists itself, and the nodes `among`."""
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        log = self.directory / "broker.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._properties], stdout=output, stderr=output
            )
        admin = AdminClient(
            {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if {self.node, *among} <= admin.list_topics(timeout=1).brokers.keys():
                    return self
            except KafkaException:
                continue
            time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(120)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


class Cluster:
    """Three KRaft nodes, each a broker and a controller, by their ids."""

    def __init__(self, directory, settings=()):
        voters = {node: free_port() for node in (1, 2, 3)}
        settings = {"default.replication.factor": 3, "min.insync.replicas": 2, **dict(settings)}
        fetch_jars()

        def formatted(node):
            (folder := Path(directory) / f"node-{node}").mkdir()
            return Broker(folder, settings=settings, node=node, voters=voters)

        with ThreadPoolExecutor() as threads:
            self.brokers = dict(zip(voters, threads.map(formatted, voters), strict=True))
        self.address = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self):
        try:
            # None is up until two are. A client drops its calls to a node that another omits.
            with ThreadPoolExecutor() as threads:
                list(threads.map(lambda each: each.start(self.brokers), self.brokers.values()))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for broker in self.brokers.values():
            broker.stop()

    def restart(self, node, how, down=0):
        """Stop a node with this signal for `down` seconds. Return once every ISR is full again."""
        from confluent_kafka.admin import AdminClient

        broker = self.brokers[node]
        broker.stop(how)
        time.sleep(down)
        broker.start()
        admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        deadline = time.monotonic() + 120
        while behind := [
            topic.topic
            for topic in admin.list_topics(timeout=30).topics.values()
            if any(len(p.isrs) < len(p.replicas) for p in topic.partitions.values())
        ]:
            assert time.monotonic() < deadline, f"replicas of {behind} are out of sync"
            time.sleep(0.2)


def main():
    if not (shutil.which("java") and shutil.which("mvn")):
        sys.exit("Kafka needs Java 25 and Maven (mvn) on PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = {"auto.create.topics.enable": "true"}
    with tempfile.TemporaryDirectory() as folder, Broker(folder, 9092, (), settings) as broker:
        print(
            f"Kafka is ready on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True
        )
        try:
            broker.process.wait()
        except KeyboardInterrupt:
            print("Stopped.")


if __name__ == "__main__":
    main()
