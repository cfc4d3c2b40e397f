"""The long form of tests/service/test_faults.py: random faults under load, then an audit."""

import argparse
import shutil
import signal
import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from tests.support.activity_chaos import ActivityChaos
from tests.support.broker import VERSION, Broker, Cluster
from tests.support.chaos import ROLES, Chaos
from tests.support.cluster import CLIENTS


def faults(chaos, kafka):
    """By name: the fault, and how often it comes in a round."""
    found = {
        "kill a replica": (chaos.kill, 3),
        "freeze a replica": (chaos.freeze, 2),
        "replace a replica": (chaos.rebalance, 3),
        "fail within a commit": (chaos.fail, 5),
    }
    if isinstance(kafka, Broker):

        def kill_the_broker():
            kafka.stop()
            kafka.start()
            return chaos.recover()

        return found | {"kill the broker": (kill_the_broker, 1)}
    restart = partial(chaos.restart, kafka)
    for role in ROLES:
        found[f"kill the {role}"] = partial(restart, role, signal.SIGKILL), 1
        found[f"restart the {role}"] = partial(restart, role, signal.SIGTERM), 1
    found[f"kill the {ROLES[0]} for 25 s"] = partial(restart, ROLES[0], signal.SIGKILL, 25), 1
    return found | {"restart all brokers in turn": (partial(chaos.roll, kafka), 1)}


def run(chaos, kafka, count, only):
    kinds = {name: fault for name, fault in faults(chaos, kafka).items() if only in name}
    one_round = [name for name, (_, times) in kinds.items() for _ in range(times)]
    pending, pauses, began = [], defaultdict(list), time.monotonic()
    for number in range(1, count + 1):
        pending = pending or chaos.random.sample(one_round, len(one_round))
        name = pending.pop()
        print(f"{time.strftime('%X')} {number:3}/{count} {name:36}", end="", flush=True)
        paused = kinds[name][0]()
        pauses[name].append(max(paused))
        waiting = f"; {chaos.waiting():,} waiting" if chaos.late else ""
        print(f"paused {' '.join(f'{pause:4.1f}' for pause in paused)} s{waiting}", flush=True)
    print("\n| Fault | Times | Median pause | Longest pause |\n|---|---|---|---|")
    for name in filter(pauses.get, kinds):
        median, longest = statistics.median(pauses[name]), max(pauses[name])
        print(f"| {name.capitalize()} | {len(pauses[name])} | {median:.1f} s | {longest:.1f} s |")
    print(f"\n{(time.monotonic() - began) / 60:.1f} minutes of faults. Auditing", flush=True)
    print(f"{chaos.audit():,} events, each handled exactly once")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    parser.add_argument("--faults", type=int, default=100)
    text = "3 implies --late, adaptive mode and default timeouts"
    parser.add_argument("--brokers", type=int, choices=[1, 3], default=1, help=text)
    parser.add_argument("--partitions", type=int, help="default: as many as brokers")
    parser.add_argument("--late", action="store_true", help="with the label join")
    parser.add_argument("--activity", action="store_true", help="with running features")
    parser.add_argument("--only", default="", help="the faults whose names hold this text")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    production = options.brokers == 3
    late = (options.late or production) and not options.activity  # which has its own labels
    shape = options.partitions or options.brokers, 2, late
    kind = ActivityChaos if options.activity else Chaos
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    print(f"Kafka {VERSION}, {options.client}, in {folder}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            (Cluster if production else Broker)(folder) as kafka,
            kind(kafka.address, folder, options.client, *shape, options.seed, production) as chaos,
        ):
            run(chaos, kafka, options.faults, options.only)
    except BaseException:
        print(f"\nFailed. The logs, with the replicas' stacks, are in {folder}", flush=True)
        raise
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
