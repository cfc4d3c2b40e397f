"""The service on raw activity beside the loop, and the restore of its customers."""

import argparse
import time
from statistics import median

from benchmarks.activity.stream import SETTINGS, batches
from benchmarks.service.rig import contender, kafka
from benchmarks.service.workloads import STANDARD
from tests.support.cluster import CLIENTS, Deployment, until

CASES = {  # customers, events, and whether there is a schedule
    "daily": (10_000, 1_500_000, True),
    "million": (1_000_000, 3_000_000, True),
    "each-event": (10_000, 600_000, False),
}


def race(source, events, client, restore=False):
    """Events a second, from the first record to the last commit. No client means the loop."""
    with contender(source, STANDARD, client or "librdkafka") as deployment:
        module = "stream_nb" if client else "benchmarks.activity.loop"
        process = deployment.start(module, {"EVENTS": str(events)})
        until(lambda: "Serving" in process.log, every=0.01)
        began = time.monotonic()
        if client:
            until(lambda: process.metric("records_total") == events, 600, 0.25)
        else:
            until(lambda: "Done" in process.log, 600)
        rate = events / (time.monotonic() - began)
        if client and restore:
            customers, peak = process.metric("customers"), process.peak_megabytes()
            process.stop()
            began, process = time.monotonic(), deployment.start()
            until(lambda: "Serving" in process.log, 600)
            print(
                f"  {client}: peak {peak:.0f} MB; from start to serving {customers:,.0f} "
                f"customers in {time.monotonic() - began:.1f} s"
            )
        return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    with kafka() as cluster:
        for case in options.cases:
            customers, events, scheduled = CASES[case]
            score = SETTINGS["score"] | {"every": "1d" if scheduled else None}
            print(f"{case}: {customers:,} customers, {events:,} events", flush=True)
            with Deployment(*cluster, "librdkafka", SETTINGS | {"score": score}) as source:
                source.settings["kafka"]["properties"] = {}
                source.send(
                    p for pair in batches(customers, events) for p in zip(*pair, strict=True)
                )
                rounds = [
                    [race(source, events, c, case == "million" and not n) for c in (None, *CLIENTS)]
                    for n in range(options.rounds)
                ]
            loop, *ours = zip(*rounds, strict=True)
            print(f"  the loop: {median(loop):,.0f} events/s")
            for client, rates in zip(CLIENTS, ours, strict=True):
                ratios = [a / b for a, b in zip(rates, loop, strict=True)]
                spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
                print(f"  {client}: {median(rates):,.0f} events/s, {median(ratios):.2f}x {spread}")


if __name__ == "__main__":
    main()
