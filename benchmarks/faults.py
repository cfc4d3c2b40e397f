"""The long form of tests/kafka/test_faults.py: random faults under load, then an audit."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.broker import Broker
from tests.support.chaos import Chaos
from tests.support.cluster import CLIENTS

FAULTS = {"kill": 5, "freeze": 3, "rebalance": 3, "fail": 8, "restart": 1}  # and their odds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0])
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--partitions", type=int, default=1)
    parser.add_argument("--late", action="store_true", help="with the label join")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    shape = options.client, options.partitions, 2, options.late, options.seed
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        Chaos(broker.address, Path(folder), *shape) as chaos,
    ):
        faults = chaos.random.choices(list(FAULTS), list(FAULTS.values()), k=options.faults)
        try:
            for fault in faults:
                print(fault, end=" ", flush=True)
                getattr(chaos, fault)(*[broker] * (fault == "restart"))
            events = chaos.audit()
        except AssertionError:
            print(*(process.log for process in chaos.deployment.processes[-4:]), sep="\n")
            raise
    print(f"\n{dict(Counter(faults))}\n{events:,} events, each handled and learned exactly once")


if __name__ == "__main__":
    main()
