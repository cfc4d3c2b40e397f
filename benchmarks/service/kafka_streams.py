"""Throughput and CPU time beside Kafka Streams, each timed once it is warm."""

import argparse
import json
from statistics import median

from benchmarks.service.rig import clock, contender, kafka, loaded
from benchmarks.service.workloads import Workload
from tests.support.cluster import CLIENTS

PEER = "Kafka Streams"
WARM_SHARE = 0.3  # of the events, which the JVM gets for compiling


def run(source, workload, name):
    """Events a second, microseconds of CPU for each, and peak megabytes."""
    with contender(source, workload, "librdkafka" if name == PEER else name) as deployment:
        peer = ("benchmarks.service.peers", {"PEER": "streams"}) if name == PEER else ()
        process, marks = deployment.start(*peer), []

        def mark(done):
            marks.append((done, process.cpu_seconds()))

        rate = clock(deployment, workload, process, warm=WARM_SHARE * workload.events, mark=mark)
        sample = json.loads(next(deployment.records("predictions")).value())
        assert "probabilities" in sample, sample
        (first, before), (last, after) = marks[0], marks[-1]
        return rate, (after - before) / (last - first) * 1e6, process.peak_megabytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=2_500_000)
    options = parser.parse_args()
    workload, results = Workload(options.events, partitions=4), {n: [] for n in (PEER, *CLIENTS)}
    with kafka() as cluster, loaded(cluster, workload) as source:
        for _ in range(options.rounds):
            for name, runs in results.items():
                runs.append(run(source, workload, name))
    for name, runs in results.items():
        rate, cpu, peak = map(median, zip(*runs, strict=True))
        ratios = [own[0] / peer[0] for own, peer in zip(runs, results[PEER], strict=True)]
        print(
            f"{name:14}{rate:9,.0f} events/s {cpu:5.1f} us of CPU {peak:5.0f} MB "
            f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
