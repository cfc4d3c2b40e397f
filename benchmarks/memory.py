"""The largest models, in the service, under the manifest's limit on memory.

The limit is RLIMIT_DATA, which needs no privileges. Linux refuses any allocation past it, and
counts memory that is reserved but never touched too. The peaks are of resident memory.
"""

import argparse
import os
import resource
import sys
import time
from contextlib import contextmanager

import msgspec
import numpy as np

from benchmarks.service.rig import kafka
from benchmarks.service.workloads import Workload
from stream_nb.cli.main import main as command_line
from stream_nb.model import snapshot
from stream_nb.service.model_log import log
from tests.support.cluster import CLIENTS, Deployment, until

LIMIT = 1 << 30
STACK = 1 << 20  # each thread's counts in full; at the usual 8 MB, that is 190 MB never touched
SERVICE = "benchmarks.memory"  # `stream-nb`, with the limit and frequent snapshots


@contextmanager
def limited(deployment):
    """A running service, whose resident memory must stay within the limit too."""
    usual = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (STACK, usual[1]))  # a process inherits it
    service = deployment.start(SERVICE)
    resource.setrlimit(resource.RLIMIT_STACK, usual)
    try:
        yield service.serving()
        assert service.peak_megabytes() < LIMIT >> 20
    finally:
        service.kill()


def texts(events, start=0):
    """100 classes. Every event has 20 words of a vocabulary that is larger than `max_words`."""
    random = np.random.default_rng(start)
    for i in range(start, start + events):
        note = " ".join(f"w{word}" for word in random.integers(150_000, size=20))
        yield str(i).encode(), msgspec.json.encode({"id": i, "note": note, "y": f"c{i % 100}"})


def learn(deployment, service, records, version):
    """Send the records, and wait until a snapshot covers them."""
    deployment.send(records)
    service.reaches("model_version", version, 900)
    until(lambda: service.get("/metrics") and f"snapshot at {version}\n" in service.log, 300)
    count = service.metric("records_total")
    deployment.send([(b"probe", b"{}")])  # the loop reads this once the snapshot is committed
    service.reaches("records_total", count + 1, 300)


def run(cluster, client, title, settings, first, second, events):
    """Learn, restart on a log of two snapshots, learn more, and reload after an import."""
    with Deployment(*cluster, client, settings) as deployment:
        deployment.settings["kafka"]["properties"] = {}
        with limited(deployment) as service:
            learn(deployment, service, first, events)
            learn(deployment, service, second, 2 * events)
            peaks = [service.peak_megabytes()]
        with limited(deployment) as service:
            service.reaches("model_version", 2 * events, 300)
            peaks.append(service.peak_megabytes())
            path = deployment.folder / "model.snap"
            deployment.command("model", "export", path)
            deployment.command("model", "import", path)
            until(lambda: service.get("/healthz") and service.log.count("Loaded the") > 1, 300)
            peaks.append(service.peak_megabytes())
        print(
            f"{title}, {client}: a snapshot of {path.stat().st_size >> 20} MB; peaks of "
            "{:.0f} MB learning, {:.0f} MB at a restart, {:.0f} MB after an import".format(*peaks),
            flush=True,
        )


def one_text(cluster, client):
    settings = {"events": {"id": "id", "label": "y"}, "features": {"note": "text"}}
    # The second half leaves the vocabulary just short of its cap.
    run(
        cluster, client, "100 classes, one text", settings, texts(4_050), texts(4_050, 4_050), 4_050
    )


def table(cluster, client, features, classes):
    workload = Workload(2_000, numeric=features // 2, categorical=features // 2, classes=classes)
    settings = workload.settings() | {"model": {"max_classes": classes, "max_megabytes": 220}}
    title = f"{classes:,} classes, {features:,} features"
    run(cluster, client, title, settings, workload.records(0), workload.records(1), 2_000)


def too_large(cluster):
    settings = Workload(numeric=1_000, categorical=1_000).settings()
    with Deployment(*cluster, CLIENTS[0], settings) as deployment:
        began = time.monotonic()
        refusal = deployment.command("run", status=2, model={"max_classes": 1_000}).stderr
        print(f"refused in {time.monotonic() - began:.1f} s: {refusal.strip()}", flush=True)


def serve():
    """The service, with a snapshot due every few seconds, and a word when one is written."""
    dumps = snapshot.dumps

    def announced(model, *arguments, **options):
        print(f"snapshot at {model.version}", file=sys.stderr, flush=True)
        return dumps(model, *arguments, **options)

    log.SNAPSHOT_SECONDS, snapshot.dumps = 5, announced
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT, LIMIT))
    command_line()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, action="append")
    clients = parser.parse_args().client or CLIENTS
    with kafka() as cluster:
        too_large(cluster)
        for client in clients:
            one_text(cluster, client)
            table(cluster, client, 2_000, 45)  # these two are about the largest that are accepted
            table(cluster, client, 48, 1_000)


if __name__ == "__main__":
    serve() if "STREAM_NB_HTTP__PORT" in os.environ else main()
