"""What the history, each optional topic and segments cost; and `top` over a million customers."""

import argparse
import time
from statistics import median
from uuid import uuid4

from benchmarks.service.rig import contender, kafka, loaded, race
from benchmarks.service.workloads import STANDARD
from tests.support.cluster import CLIENTS


def variants(topic):
    return {
        "defaults": {},
        "no history": {"model": {"history": "0"}},
        "latest_topic": {"output": {"latest_topic": f"{topic}-latest"}},
        "outcomes_topic": {"output": {"outcomes_topic": f"{topic}-outcomes"}},
        "segments": {"monitoring": {"segments": ["c0"]}},
        "three reasons": {"output": {"reasons": 3}},
    }


def top(source):
    with contender(source, STANDARD, "librdkafka") as deployment:
        output = {"latest_topic": f"{deployment.name}-latest", "reasons": 3, "include": ["c0"]}
        deployment.settings["output"] = output
        service = deployment.start()
        service.reaches("records_total", STANDARD.events)
        service.stop()
        for client in CLIENTS:
            began, words = time.perf_counter(), ("top", "-n", 500, "--class", "class1", "--csv")
            assert deployment.command(*words, kafka={"client": client}).stdout.count("\n") == 501
            print(f"top, {client}: {time.perf_counter() - began:.1f} s", flush=True)


def compare(source, client, count):
    rounds = [
        {
            name: race(source, STANDARD, client, **changes).rate
            for name, changes in variants(f"{source.name}-{uuid4().hex[:4]}").items()
        }
        for _ in range(count)
    ]
    for name in rounds[0]:
        shares = [rates[name] / rates["defaults"] for rates in rounds]
        spread = f"({min(shares):.2f} to {max(shares):.2f})"
        print(f"{client:14}{name:16}{median(shares):.2f} {spread}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with kafka() as cluster, loaded(cluster, STANDARD) as source:
        top(source)
        for client in CLIENTS:
            compare(source, client, rounds)


if __name__ == "__main__":
    main()
