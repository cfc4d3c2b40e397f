"""What the label join costs in the engine, without a broker: python -m benchmarks.waiting

Customers are scored once a day on 8 numeric and 8 categorical features, and wait 30 days for a
cancellation. The run fills the join, goes on in the steady state where one example falls due for
each event, lets a million fall due at once, and rebuilds a second join from the changelog.
Times are CPU times, except for the longest call.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator

import msgspec
import numpy as np

from stream_nb.columns.batch import FOREVER, Batch
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from tests.support.reference_join import changes as logged

DAY = 86_400_000
START = 1_600_000_000_000
SPAN_DAYS = 33  # wait and grace
BATCH = 4_000
NUMERIC = [f"number_{i}" for i in range(8)]
CATEGORICAL = [f"category_{i}" for i in range(8)]
NO_RECORDS = Records([], int)


def settings_for(join: bool) -> dict:
    features = dict.fromkeys(NUMERIC, "numeric") | dict.fromkeys(CATEGORICAL, "categorical")
    labels = {"labels": {"wait": "30d", "default": "no"}} if join else {}
    return {"events": {"id": "id", "label": "churned"}, "features": features, **labels}


def config(join: bool) -> Config:
    return Config.model_validate(settings_for(join))


DESERIALIZER = JsonDeserializer(config(join=False).event_fields)


class Traffic:
    """Endless daily scoring. One event in 199 is followed by a cancellation."""

    def __init__(self, customers: int, partitions: int) -> None:
        self.customers, self.partitions = customers, partitions
        self.sent = 0
        rng = np.random.default_rng(0)
        self._bodies = [
            msgspec.json.encode(
                {name: round(rng.normal(), 3) for name in NUMERIC}
                | {name: f"value_{rng.integers(10)}" for name in CATEGORICAL}
            )[1:]
            for _ in range(BATCH)
        ]

    @property
    def now(self) -> int:
        return START + self.sent * DAY // self.customers

    def batches(self, events: int, inline_labels: bool = False) -> Iterator[Records]:
        for _ in range(-(-events // BATCH)):
            keys, values, times, partitions = [], [], [], []
            for at, body in enumerate(self._bodies):
                customer = self.sent % self.customers
                key, churns = b"c-%d" % customer, at % 199 == 0
                label = b'"churned":"%s",' % (b"yes" if churns else b"no") if inline_labels else b""
                new = [b'{"id":"%s",%s%s' % (key, label, body)]
                if churns and not inline_labels:
                    new.append(b'{"id":"%s","churned":"yes"}' % key)
                values += new
                keys += [key] * len(new)
                times += [self.now] * len(new)
                partitions += [customer % self.partitions] * len(new)
                self.sent += 1
            yield Records(values, int, keys, times, partitions)


class Meter:
    """Calls the engine as the service does, and times it."""

    def __init__(self, engine: Engine, log=None) -> None:
        self.engine, self.log = engine, log
        self.seconds = self.longest = 0.0
        self.events = self.learned = self.records = self.bytes = 0

    def run(self, batches) -> Meter:
        for records in batches:
            began = time.process_time()
            batch = DESERIALIZER.deserialize(records)
            self.seconds += time.process_time() - began
            while batch or self.engine.busy:
                batch = batch.after(self._call(batch))
        return self

    def _call(self, batch: Batch) -> int:
        join = self.engine.join
        wall, cpu = time.perf_counter(), time.process_time()
        outcome = self.engine.process(batch)
        changes = logged(join) if join else []
        if join:
            join.partitions.commit()
        self.seconds += time.process_time() - cpu
        self.longest = max(self.longest, time.perf_counter() - wall)
        self.events += len(outcome.scored)
        self.learned += len(outcome.learned)
        self.records += len(changes)
        self.bytes += sum(len(value or b"") for _, _, value in changes)
        if self.log:
            data = msgspec.msgpack.encode(changes)
            self.log.write(len(data).to_bytes(4) + data)
        return len(outcome.batch)

    def report(self, title: str) -> None:
        count = self.events or self.learned
        print(
            f"{title:<34}{self.seconds / count * 1e6:6.2f} µs each, {self.learned:>10,} learned, "
            f"longest call {self.longest:.2f} s, {self.records / count:.3f} changelog records and "
            f"{self.bytes / count:.0f} bytes each, peak {peak_mb():.0f} MB",
            flush=True,
        )


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def joined_engine(partitions: int) -> Engine:
    engine = Engine(config(join=True), changelog=True)
    for partition in range(partitions):
        engine.join.partitions[partition].watermark.unread = FOREVER
    return engine


def restore(log, partitions: int, expected: int) -> None:
    engine = joined_engine(partitions)
    log.seek(0)
    seconds = 0.0
    while header := log.read(4):
        changes = msgspec.msgpack.decode(log.read(int.from_bytes(header)))
        for partition in {change[0] for change in changes}:
            _, keys, values = zip(*(c for c in changes if c[0] == partition), strict=True)
            start = time.process_time()
            engine.join.partitions[partition].restore(keys, values)
            seconds += time.process_time() - start
    assert engine.join.waiting == expected
    print(
        f"{'Restore':<34}{seconds:6.1f} s for {expected:,} waiting, "
        f"{expected / seconds:,.0f} a second, peak {peak_mb():.0f} MB"
    )
    engine.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=2_000_000)
    parser.add_argument("--events", type=int, default=500_000, help="in each timed run")
    parser.add_argument("--partitions", type=int, default=1)
    options = parser.parse_args()
    customers, partitions = options.waiting // SPAN_DAYS, options.partitions

    Meter(joined_engine(1)).run(Traffic(100, 1).batches(2 * BATCH))  # compiles
    plain = Traffic(customers, partitions).batches(options.events, inline_labels=True)
    Meter(Engine(config(join=False))).run(plain).report("No join, all labelled")

    engine, traffic = joined_engine(partitions), Traffic(customers, partitions)
    with tempfile.TemporaryFile() as log:
        Meter(engine, log).run(traffic.batches(options.waiting)).report("Filling")
        filled = engine.join.waiting
        Meter(engine).run(traffic.batches(2 * customers))  # until the oldest are being forgotten
        steady = Meter(engine).run(traffic.batches(options.events))
        steady.report(f"Steady, {engine.join.waiting:,} waiting")
        for part in engine.join.partitions:
            part.watermark.advance(traffic.now + 1_000_000 * DAY // customers, idle=True)
        Meter(engine).run([NO_RECORDS]).report("Falling due at once")
        engine.close()
        restore(log, partitions, filled)


if __name__ == "__main__":
    main()
