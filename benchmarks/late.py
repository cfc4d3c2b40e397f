"""What late labels and reasons cost in the service, on real Kafka."""

import argparse
import json
import time
from contextlib import contextmanager
from statistics import median

from benchmarks.service.rig import contender, kafka, loaded, race
from benchmarks.service.workloads import STANDARD
from benchmarks.waiting import DAY, SPAN_DAYS, Traffic, settings_for
from tests.support.cluster import CLIENTS, Deployment, until

EVENTS = 1_000_000


@contextmanager
def history(cluster, traffic, events, join):
    """Daily scoring on one topic: with cancellations for the join, or else every row labelled."""
    settings = settings_for(join)
    with Deployment(*cluster, "librdkafka", settings, partitions=0) as source:
        source.create("events", traffic.partitions, retention_ms="-1")
        source.count = 0
        for records in traffic.batches(events, inline_labels=not join):
            for key, value, stamp in zip(
                records.keys, records.values, records.timestamps, strict=True
            ):
                source.producer.produce(source.inputs[0], value, key, timestamp=stamp)
            source.producer.flush()
            source.count += len(records)
        yield source


def rate(source, client):
    """From the first readiness to the last commit, so the join's look ahead is included."""
    with contender(source, STANDARD, client) as deployment:
        service = deployment.start()
        until(lambda: "Loaded the model" in service.log, every=0.01)
        began = time.monotonic()
        until(lambda: service.metric("records_total") == source.count, 600, 0.2)
        return source.count / (time.monotonic() - began)


def report(title, pairs):
    ratios = [ours / plain for ours, plain in pairs]
    spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
    speed = median(ours for ours, _ in pairs)
    print(
        f"{title}: {speed:,.0f} events/s, {median(ratios):.2f} of that without {spread}", flush=True
    )


def throughput(cluster, rounds):
    """Over 200 days, so that for most of the run one example falls due for each event."""
    for client, partitions in ((CLIENTS[1], 1), (CLIENTS[1], 32), (CLIENTS[0], 1)):
        events = EVENTS if client == "librdkafka" else EVENTS // 4
        with (
            history(cluster, Traffic(events // 200, partitions), events, True) as late,
            history(cluster, Traffic(events // 200, partitions), events, False) as plain,
        ):
            pairs = [(rate(late, client), rate(plain, client)) for _ in range(rounds)]
        report(f"join, {client}, {partitions} partitions", pairs)
    with loaded(cluster, STANDARD) as source:
        pairs = [
            [race(source, STANDARD, "librdkafka", output={"reasons": n}).rate for n in (3, 0)]
            for _ in range(rounds)
        ]
    report("three reasons", pairs)


def many_waiting(cluster, waiting):
    traffic = Traffic(waiting // (SPAN_DAYS - 1), 1)
    with history(cluster, traffic, waiting, True) as deployment:
        deployment.settings["kafka"]["properties"] = {
            "session.timeout.ms": "3000",
            "max.poll.interval.ms": "5000",
        }
        service = deployment.start()
        until(lambda: service.metric("records_total") == deployment.count, 3_600, 1)
        held = service.metric("waiting_predictions")
        print(f"{held:,.0f} waiting: peak {service.peak_megabytes():.0f} MB", flush=True)
        service.stop()
        began, service = time.monotonic(), deployment.start()
        until(lambda: service.metric("assigned_partitions"), 3_600, 0.5)
        assert service.metric("waiting_predictions") == held
        seconds = time.monotonic() - began
        print(f"rebuilt in {seconds:.0f} s: peak {service.peak_megabytes():.0f} MB", flush=True)

        stamp = traffic.now + DAY + DAY * EVENTS // traffic.customers
        complete = json.dumps({"labels_complete_until": stamp / 1000}).encode()
        deployment.send([(b"labels", complete)], timestamp=stamp)
        until(lambda: service.metric("learned_total"))
        began = time.monotonic()
        until(lambda: service.metric("learned_total") > 0.99 * min(EVENTS, held), 600, 0.2)
        print(
            f"a million fell due in {time.monotonic() - began:.0f} s: "
            f"peak {service.peak_megabytes():.0f} MB, and "
            f"{service.log.count('Serving') - 1} rebalances at max.poll.interval.ms=5000"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="0 skips the throughput runs")
    parser.add_argument("--waiting", type=int, default=10_000_000, help="0 skips that run")
    options = parser.parse_args()
    with kafka() as cluster:
        if options.rounds:
            throughput(cluster, options.rounds)
        if options.waiting:
            many_waiting(cluster, options.waiting)


if __name__ == "__main__":
    main()
