"""The same events as JSON, Avro and Protobuf: whole, a tenth damaged, and beside the loop."""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

from benchmarks.service.rig import kafka, loaded, race
from benchmarks.service.workloads import STANDARD
from tests.support.cluster import CLIENTS
from tests.support.registry import apicurio

FORMATS = "json", "avro", "protobuf"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=800_000)
    options = parser.parse_args()
    with kafka() as cluster, apicurio() as url, ExitStack() as stack:
        entries = {}
        for name in FORMATS:
            registry = None if name == "json" else url
            whole = replace(STANDARD, events=options.events, format=name, registry=registry)
            source = stack.enter_context(loaded(cluster, whole)), whole
            damaged = replace(whole, bad=0.1)
            entries |= {(name, client): (*source, client, None, {}) for client in CLIENTS}
            if registry:
                entries[name, "loop"] = *source, "librdkafka", "logistic", {}
            if name == "avro":
                changes = {"output": {"format": "avro"}}
                entries[name, "Avro out"] = *source, "librdkafka", None, changes
            source = stack.enter_context(loaded(cluster, damaged)), damaged
            entries[name, "damaged"] = *source, "librdkafka", None, {}
        rates = defaultdict(list)
        for _ in range(options.rounds):
            for key, (*entry, changes) in entries.items():
                rates[key].append(race(*entry, **changes).rate)
    for (name, way), own in rates.items():
        peers = [("json", way), (name, "loop")] if way in CLIENTS else [(name, "librdkafka")]
        ratios = [
            f"{median(a / b for a, b in zip(own, rates[peer], strict=True)):.2f}x {' '.join(peer)}"
            for peer in peers
            if peer in rates and peer != (name, way)
        ]
        print(f"{name:9}{way:13}{median(own):9,.0f} events/s  {', '.join(ratios)}")


if __name__ == "__main__":
    main()
