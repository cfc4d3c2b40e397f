"""Throughput beside the peers, the ceiling, memory and latency; or the other workloads."""

import argparse
from dataclasses import replace
from statistics import median

from benchmarks.service.latency import latency
from benchmarks.service.rig import kafka, loaded, race
from benchmarks.service.workloads import OTHERS, STANDARD
from tests.support.cluster import CLIENTS

CONTENDERS = {
    "stream-nb, librdkafka": ("librdkafka", None),
    "logistic loop": ("librdkafka", "logistic"),
    "stream-nb, unmonitored": ("librdkafka", "unmonitored"),
    "stream-nb, kafka-python": ("kafka-python", None),
    "Naive Bayes loop": ("kafka-python", "bayes"),
    "ceiling, librdkafka": ("librdkafka", "copy"),
    "ceiling, kafka-python": ("kafka-python", "copy"),
}
RATIOS = [
    ("stream-nb, librdkafka", "logistic loop"),
    ("stream-nb, librdkafka", "Naive Bayes loop"),
    ("stream-nb, kafka-python", "Naive Bayes loop"),
    ("stream-nb, kafka-python", "logistic loop"),
    ("stream-nb, librdkafka", "stream-nb, unmonitored"),
]


def compare(cluster, workload, names, rounds):
    """Contenders take turns, so that a slow spell of the machine hits them alike."""
    results = {name: [] for name in names}
    with loaded(cluster, workload) as source:
        for _ in range(rounds):
            for name in names:
                results[name].append(race(source, workload, *CONTENDERS[name]))
    for name, runs in results.items():
        rate, peak = median(run.rate for run in runs), max(run.megabytes for run in runs)
        print(f"  {name:26}{rate:9,.0f} events/s {peak:5.0f} MB", flush=True)
    for ours, peer in RATIOS:
        if ours in results and peer in results:
            ratios = [a.rate / b.rate for a, b in zip(results[ours], results[peer], strict=True)]
            spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"  {ours} / {peer}: {median(ratios):.2f}x {spread}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of events")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="these contenders alone")
    parser.add_argument("--workloads", nargs="*", choices=OTHERS, help="without names: all")
    options = parser.parse_args()
    workloads, names = {"standard": STANDARD}, list(CONTENDERS)
    if options.workloads is not None:
        workloads = {name: OTHERS[name] for name in options.workloads or OTHERS}
        names = ["stream-nb, librdkafka", "stream-nb, kafka-python", "logistic loop"]
    with kafka() as cluster:
        for title, workload in workloads.items():
            workload = replace(workload, events=int(workload.events * options.scale))
            print(f"{title}, {workload.events:,} events", flush=True)
            compare(cluster, workload, options.only or names, options.rounds)
        for client in CLIENTS if options.workloads is None and not options.only else ():
            print(
                "latency, {}: median {:.0f} ms, p99 {:.0f} ms".format(
                    client, *latency(cluster, client)
                )
            )


if __name__ == "__main__":
    main()
