"""A long run's memory and restart, backups, and what a second and third replica cost."""

import argparse
import time
from dataclasses import replace

from benchmarks.service.rig import contender, kafka, loaded
from benchmarks.service.workloads import STANDARD
from tests.support.chaos import Chaos
from tests.support.cluster import CLIENTS, Deployment, until


def timed(call):
    began = time.monotonic()
    call()
    return time.monotonic() - began


def long_run(cluster, events):
    """Every event brings a new category and three new words."""
    workload = replace(STANDARD, events=events, words=3, fresh=True)
    with loaded(cluster, workload) as deployment:
        service = deployment.start()
        until(lambda: service.metric("records_total") >= events // 10, 600)
        early = service.peak_megabytes()
        until(lambda: service.metric("model_version") == events, 3_600, 1)
        late = service.peak_megabytes()
        print(f"peak memory: {early:.0f} MB at a tenth, {late:.0f} MB at {events:,} events")
        service.kill()
        for client in CLIENTS:
            began = time.monotonic()
            service = deployment.start(kafka={"client": client})
            until(lambda service=service: service.get("/readyz"))
            print(f"restart, {client}: ready in {time.monotonic() - began:.1f} s")
            service.reaches("model_version", events)
            service.kill()
        path = deployment.folder / "model.snap"
        for verb in ("export", "import"):
            for client in CLIENTS:
                command = ["model", verb, path]
                seconds = timed(
                    lambda c=command, k=client: deployment.command(*c, kafka={"client": k})
                )
                print(f"model {verb}, {client}: {seconds:.1f} s, {path.stat().st_size >> 20} MB")


def restart_pause(cluster):
    """From a SIGKILL under steady traffic to the next score, with the default timeouts."""
    for client in CLIENTS:
        with Chaos(*cluster, client, production=True, instance_id="pod-0") as chaos:
            pauses = [max(chaos.kill()) for _ in range(5)]
        print(f"kill and restart, {client}: paused", *(f"{each:.1f}" for each in pauses), "s")


def log_loss(cluster, count):
    """The replicas are all serving before the first event is sent."""
    workload = replace(STANDARD, events=300_000)
    with Deployment(*cluster, "librdkafka", workload.settings(), 3) as deployment:
        replicas = [deployment.start().serving() for _ in range(count)]
        until(lambda: all(r.metric("assigned_partitions") == 3 // count for r in replicas))
        deployment.send(workload.records())
        for replica in replicas:
            replica.reaches("model_version", workload.events)
        loss, evaluations = (
            sum(r.metric(name) for r in replicas) for name in ("log_loss_total", "evaluated_total")
        )
    return loss / evaluations


def cpu_costs(cluster):
    """One replica owns the only partition. A spare learns all that it logs."""
    with loaded(cluster, STANDARD) as source:
        for client in CLIENTS:
            with contender(source, STANDARD, client) as deployment:
                idle = {"input_topics": [f"{deployment.name}-idle"]}
                deployment.create("idle")
                spare = deployment.start(kafka=idle).serving()
                owner = deployment.start().serving()
                before = [(r.metric("model_version"), r.cpu_seconds()) for r in (owner, spare)]
                until(
                    lambda spare=spare: spare.metric("model_version") == STANDARD.events, 600, 0.5
                )
                own, foreign = (
                    (replica.cpu_seconds() - seconds) / (STANDARD.events - version) * 1e6
                    for replica, (version, seconds) in zip((owner, spare), before, strict=True)
                )
                print(
                    f"CPU, {client}: {own:.1f} µs an own event, {foreign:.1f} µs a foreign example"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="in the long run")
    events = parser.parse_args().events
    with kafka() as cluster:
        one, three = log_loss(cluster, 1), log_loss(cluster, 3)
        print(
            f"log loss: {one:.4f} with one replica, {three:.4f} with three ({three / one - 1:+.2%})"
        )
        cpu_costs(cluster)
        restart_pause(cluster)
        long_run(cluster, events)


if __name__ == "__main__":
    main()
