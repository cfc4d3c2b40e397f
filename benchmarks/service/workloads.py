"""Made-up events whose features depend on their class."""

from dataclasses import dataclass

import numpy as np

from benchmarks.service.encoders import encoder

CATEGORIES = np.array(["basic", "plus", "premium", "family", "student", "month-to-month"])
WORDS = np.array([f"w{np.base_repr(n * 7919, 36).lower()}" for n in range(50_000)], object)


@dataclass(frozen=True)
class Workload:
    events: int = 1_000_000
    numeric: int = 8
    categorical: int = 8
    words: int = 0
    classes: int = 2
    labelled: float = 1.0
    quoted: bool = False  # numbers are sent as strings
    nested: bool = False
    bad: float = 0.0
    partitions: int = 1
    format: str = "json"  # or avro or protobuf, which need `registry`
    registry: str | None = None
    fresh: bool = False  # the first category and every word are new each time

    def settings(self):
        kinds = {f"n{j}": "numeric" for j in range(self.numeric)}
        kinds |= {f"c{j}": "categorical" for j in range(self.categorical)}
        kinds |= {"note": "text"} if self.words else {}
        prefix = "payload.after." if self.nested else ""
        features = {prefix + name: kind for name, kind in kinds.items()}
        settings = {"events": {"id": "id", "label": "y"}, "features": features}
        return settings | ({"schema_registry": {"url": self.registry}} if self.registry else {})

    def records(self, seed=0):
        """Yield pairs of key and value."""
        random, encode = np.random.default_rng(seed), encoder(self)
        centres = random.normal(0, 0.4, (self.classes, self.numeric))
        for start in range(0, self.events, 5_000):
            n = min(5_000, self.events - start)
            y = random.integers(self.classes, size=n)
            columns = self._columns(random, centres, y, start)
            labelled, bad = random.random(n) < self.labelled, random.random(n) < self.bad
            for i, row in enumerate(zip(*columns.values(), strict=True)):
                fields = dict(zip(columns, row, strict=True))
                if is_wrong := bad[i] and i % 2 and self.format == "json":
                    fields["n0"] = "many"
                event = {"id": f"c-{start + i}"}
                event |= {"payload": {"after": fields}} if self.nested else fields
                if labelled[i]:
                    event["y"] = f"class{y[i]}"
                value = encode(event)
                yield event["id"].encode(), value[:-3] if bad[i] and not is_wrong else value

    def _columns(self, random, centres, y, start):
        n = len(y)
        numbers = (50 + 10 * (centres[y] + random.normal(size=(n, self.numeric)))).round(3)
        columns = {
            f"n{j}": list(map(str, column)) if self.quoted else column
            for j, column in enumerate(numbers.T.tolist())
        }
        for j in range(self.categorical):
            picks = np.where(random.random(n) < 0.15, (y + j) % 6, random.integers(6, size=n))
            columns[f"c{j}"] = CATEGORIES[picks].tolist()
        if self.words:
            ranks = random.zipf(1.2, (n, self.words))
            ranks += y[:, None] * (random.random(ranks.shape) < 0.1)
            columns["note"] = list(map(" ".join, WORDS[ranks % len(WORDS)].tolist()))
        if self.fresh:
            columns["c0"] = [f"id-{start + i}" for i in range(n)]
            columns["note"] = [
                " ".join(f"w{start + i}x{j}" for j in range(self.words)) for i in range(n)
            ]
        return columns


STANDARD = Workload()
OTHERS = {
    "4 features": Workload(600_000, numeric=2, categorical=2),
    "200 features": Workload(80_000, numeric=100, categorical=100),
    "50 classes": Workload(150_000, classes=50),
    "tweets": Workload(300_000, numeric=0, categorical=0, words=20),
    "5 KB documents": Workload(30_000, numeric=0, categorical=0, words=950),
    "5% labelled": Workload(600_000, labelled=0.05),
    "numbers as strings": Workload(600_000, quoted=True),
    "nested fields": Workload(600_000, nested=True),
    "10% bad records": Workload(600_000, bad=0.1),
    "32 partitions": Workload(600_000, partitions=32),
}
