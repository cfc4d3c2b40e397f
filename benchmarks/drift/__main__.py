"""How soon drift is named, and how often it is named wrongly.

python -m benchmarks.drift [--seeds 5] [--events 1000000]
"""

import argparse

import numpy as np

from benchmarks.drift.sixteen_features import FEATURES, SIGMAS, Stream
from stream_nb.monitoring.monitor import warm_up


def steady(seeds: range, events: int, intercept: float, title: str) -> None:
    alarms, seconds = [], 0.0
    for seed in seeds:
        stream = Stream(seed, intercept)
        stream.feed(events)
        alarms += stream.alarms()
        seconds += stream.monitor_seconds
    cost = seconds / len(seeds) / events * 1e6
    print(f"{title}: {len(alarms)} alarms in {len(seeds)} x {events:,} events {alarms or ''}")
    print(f"  monitoring took {cost:.2f} microseconds of CPU an event")


def change(seeds: range, watched: str) -> None:
    """Shift the feature `watched`, or swap the labels for "concept", at a random moment."""
    delays, wrong = [], 0
    for seed in seeds:
        stream = Stream(seed)
        before = int(stream.random.integers(5_000, 30_000))
        stream.feed(before)
        stream.feed(4_000, watched if watched in SIGMAS else None, watched == "concept")
        alarms = list(stream.alarms())
        delays += [at - before for name, at in alarms if name == watched and at > before][:1]
        wrong += sum(at <= before or (name in FEATURES and name != watched) for name, at in alarms)
    title = "swapped labels" if watched == "concept" else f"1 sigma shift in {watched}"
    print(
        f"{title}: found {len(delays)} of {len(seeds)}, after {np.median(delays):.0f} events "
        f"(at most {max(delays, default=0)}); {wrong} wrong alarms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="each change takes 4 times as many")
    parser.add_argument("--events", type=int, default=1_000_000, help="in each steady stream")
    options = parser.parse_args()
    warm_up()
    steady(range(options.seeds), options.events, -1.0, "steady, 31% positive")
    steady(range(options.seeds), options.events, -6.6, "steady, 0.4% positive")
    for watched in (*SIGMAS, "concept"):
        change(range(4 * options.seeds), watched)


if __name__ == "__main__":
    main()
