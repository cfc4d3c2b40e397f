"""The model as the rest of the package sees it: examples in, scores out."""

import numpy as np

from stream_nb.jit import is_cached
from stream_nb.model import arrays, upkeep
from stream_nb.model.kernel.jit import pinned
from stream_nb.model.kernel.reading import SHAPES
from stream_nb.model.kernel.state import Answers, Batch
from stream_nb.model.kernel.walk import walk
from stream_nb.model.layout import Layout
from stream_nb.model.names import Scalar, fold
from stream_nb.model.review import review
from stream_nb.model.rows import MISSING, Codes, Examples, Ints, Mask, Rows, Schema, recode
from stream_nb.model.scores import Reasons, Scores
from stream_nb.model.settings import Settings
from stream_nb.model.summary import FeatureSummary, summarise

WORDS_NAMED = 3  # in the reason for a text feature

_walk = pinned(walk)


class Model:
    """Naive Bayes over a stream. Results do not depend on how the stream is cut into batches."""

    def __init__(self, schema: Schema, settings: Settings) -> None:
        self.schema = schema
        self.settings = settings
        self.classes: list[str] = []  # in the order in which they were first learned
        self.class_values: dict[str, Scalar] = {}  # by name: a class as Python gave it
        self.layout = Layout(schema, settings)
        self.state = arrays.empty_state(schema, settings, self.layout)
        self._class_numbers: dict[str, int] = {}  # by folded name

    @property
    def version(self) -> int:
        """The number of examples learned."""
        return int(self.state.tally.scalars["version"][0])

    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.classes, self.state.tally.examples.tolist(), strict=True))

    def run(self, examples: Examples, score: Mask | None = None, reasons: int = 0) -> Scores:
        """Walk the rows in order: score each that `score` picks, then learn it if it has a label.

        `reasons` is how many features to name for each score.
        """
        if score is None:
            scored, places = len(examples), np.arange(len(examples))
        else:
            scored, places = int(np.count_nonzero(score)), np.where(score, score.cumsum() - 1, -1)
        batch = self.batch(examples.rows, self._labels(examples), places)
        answers = self.answers(scored, reasons)
        names = self.walk(batch, answers)
        explained = self._reasons(batch, answers, names) if reasons else None
        return Scores(list(self.classes), *answers[:4], explained)

    def learn(self, examples: Examples) -> None:
        self.run(examples, np.zeros(len(examples), bool))

    def describe(self) -> list[FeatureSummary]:
        return summarise(self.state, self.layout, self.schema, self.classes)

    def vocabulary(self) -> dict[str, tuple[int, int]]:
        """For each categorical or text feature, the entries held and those evicted so far."""
        tables, names = self.state.tables, self.layout.names
        return {
            names[f]: (int(tables.held[table]), int(tables.evicted[table]))
            for table, (f, role) in enumerate(self.layout.tables)
            if role in ("values", "words") and self.schema.kinds[names[f]] != "binary"
        }

    def add_classes(self, names: list[str]) -> None:
        """Make room for those of `names` that are new, which must then be taught in that order."""
        declared = {fold(name): name for name in self.settings.classes}
        for name in names:
            if fold(name) not in self._class_numbers:
                self._class_numbers[fold(name)] = len(self.classes)
                self.classes.append(declared.get(fold(name), name))
        self.state = arrays.with_classes(self.state, self.classes, self.settings)

    def batch(self, rows: Rows, labels: Codes, places: Ints) -> Batch:
        """Rows as the kernel reads them, in exactly the types that it was compiled for."""
        strings = [text.lower() for text in rows.texts.ravel().tolist()] + rows.values
        encoded = [string.encode(errors="surrogatepass") for string in strings]
        ends = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=ends[1:])
        if rows.texts.size:
            longest = np.diff(ends[: rows.texts.size + 1 : rows.texts.shape[1]]).max()
            room = longest // 2 + SHAPES * rows.texts.shape[1]  # a word takes two bytes or more
            if len(self.state.row.words) < room:
                row = self.state.row._replace(words=np.empty((room, 4), np.int64))
                self.state = self.state._replace(row=row)
        utf8 = np.frombuffer(b"".join(encoded), np.uint8)
        keys = np.zeros(len(rows.values), np.int64)
        numbers, codes = (
            np.require(rows.numbers, float, ["C", "W"]),
            np.require(rows.codes, np.int32, ["C", "W"]),
        )
        return Batch(numbers, codes, labels, places.astype(np.int64), utf8, ends, keys)

    def answers(self, n: int, reasons: int) -> Answers:
        return Answers(
            known=np.zeros(n, np.int32),
            probabilities=np.zeros((n, len(self.classes))),
            predicted=np.full(n, MISSING, np.int32),
            versions=np.zeros(n, np.int64),
            sources=np.full((n, reasons), MISSING, np.int32),
            log_odds=np.zeros((n, reasons)),
            base=np.zeros(n),
            words=np.zeros((n, reasons, WORDS_NAMED if self.schema.text else 0, 2), np.int64),
        )

    def walk(self, batch: Batch, answers: Answers) -> list[str]:
        """Fill `answers`, stopping for upkeep when the kernel asks. Returns the reasons' names."""
        names, done = self.layout.names, 0
        while done < len(batch.labels):
            start, done = done, _walk(self.state, batch, answers, done)
            if answers.sources.size and self.layout.pairs:
                names = self._name_pairs(names, answers, batch.places[start:done])
            if self.state.tally.scalars["halted"][0]:
                self.state = upkeep.tidy(self.state)
                if self.layout.adaptive:
                    self.state = review(self.state, self.layout)
        return names

    def _name_pairs(self, names: list[str], answers: Answers, places: Ints) -> list[str]:
        """Give the pairs in these answers numbers of their own: upkeep may replace a pair."""
        features, places = self.layout.names, places[places >= 0]
        pairs = [
            f"{features[a]} \u00d7 {features[b]}" for a, b in self.state.pairs.features.tolist()
        ]
        if len(places):
            sources = answers.sources[places[0] : places[-1] + 1]
            sources[sources >= len(features)] += len(names) - len(features)
        return names + pairs

    def _labels(self, examples: Examples) -> Codes:
        """Each row's class number, registering new classes in the order of their first rows."""
        folded = [fold(name) for name in examples.names]
        if not self._class_numbers.keys() >= set(folded):
            codes, firsts = np.unique(examples.labels, return_index=True)
            new: dict[str, str] = {}
            for code in codes[firsts.argsort()].tolist():
                if code != MISSING and folded[code] not in self._class_numbers:
                    new.setdefault(folded[code], examples.names[code])
            room = self.settings.max_classes - len(self.classes)
            if new and room > 0:
                self.add_classes(list(new.values())[:room])
        return recode(examples.labels, [self._class_numbers.get(name, MISSING) for name in folded])

    def _reasons(self, batch: Batch, answers: Answers, names: list[str]) -> Reasons:
        words = {}
        if self.schema.text:
            text, utf8 = self.layout.text, batch.utf8.data
            rows, ranks = np.nonzero(
                (answers.sources >= text.start) & (answers.sources < text.stop)
            )
            spans = answers.words[rows, ranks].tolist()
            for row, rank, found in zip(rows.tolist(), ranks.tolist(), spans, strict=True):
                words[row, rank] = [str(utf8[a:b], "utf-8") for a, b in found if b]
        return Reasons(names, answers.sources, answers.log_odds, answers.base, words)


def warm_up() -> None:
    """Compile the kernel, or load it from the cache."""
    schema = Schema({"x": "numeric", "y": "numeric"})
    labels = np.repeat(np.array([0, 1], np.int32), 100)  # a burst, so that every chore is done
    rows = Rows.blank(schema, len(labels))
    rows.numbers[:] = np.arange(len(labels))[:, None]
    Model(schema, Settings()).run(Examples(rows, labels, ["a", "b"]))


def is_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return is_cached(walk)
