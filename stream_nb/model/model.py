"""The model as the rest of the package sees it: examples in, scores out."""

import copy
import operator
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import is_cached, pinned
from stream_nb.columns.lists import SEPARATOR, has_lists
from stream_nb.columns.rows import (
    MAX_WEIGHT,
    MIN_WEIGHT,
    MISSING,
    Codes,
    Examples,
    Floats,
    Ints,
    Mask,
    Rows,
    Schema,
)
from stream_nb.columns.values import Scalar, fold
from stream_nb.model import arrays, maintenance
from stream_nb.model.classes import Classes
from stream_nb.model.feature_summary import FeatureSummary, summarise
from stream_nb.model.kernel.loop import run_rows
from stream_nb.model.kernel.state import Inputs, Outputs
from stream_nb.model.kernel.tokens import SHAPES
from stream_nb.model.layout import Layout
from stream_nb.model.refitting import refit_if_due
from stream_nb.model.scores import Reasons, Scores, Source
from stream_nb.model.settings import Settings
from stream_nb.model.strings import encoded
from stream_nb.model.tokenizers import Tokenizer
from stream_nb.model.tree_rules import rules_of

WORDS_NAMED = 3  # in the reason for a text feature

# Makes one call of the kernel, which releases the GIL, and may do other work meanwhile.
Runner = Callable[[Callable[[], int]], int]
_Rules = NDArray[np.object_]
_run_rows = pinned(run_rows)


class Model:
    """Naive Bayes over a stream. Results do not depend on how the stream is cut into batches."""

    def __init__(self, schema: Schema, settings: Settings, classes: Iterable[str] = ()) -> None:
        self.schema = schema
        self.settings = settings
        self.class_values: dict[str, Scalar] = {}  # by name: a class as Python gave it
        self.layout = Layout(schema, settings)
        self.state = arrays.empty_state(schema, settings, self.layout)
        self._tokenizer: Tokenizer = "unicode" if self.layout.adaptive else "sklearn"
        self.tokenizers = dict.fromkeys(schema.text, self._tokenizer)
        self._classes = Classes(classes, settings.max_classes)
        self._single_sources: list[Source] = [(name,) for name in self.layout.names]
        self._make_room()

    @property
    def classes(self) -> list[str]:
        """In the order in which they were first learned."""
        return self._classes.names

    @property
    def version(self) -> int:
        """The number of examples learned."""
        return int(self.state.tally.scalars["version"][0])

    def copy(self) -> Model:
        """It shares nothing that either of them changes."""
        made = copy.copy(self)
        made.state, made._classes = arrays.copied(self.state), copy.deepcopy(self._classes)
        made.tokenizers = dict(self.tokenizers)
        return made

    def spelled(self, name: str) -> str:
        """As its class is, if it has one."""
        [code] = self._classes.codes([name])
        return name if code == MISSING else self.classes[code]

    def class_counts(self) -> dict[str, int]:
        return dict(zip(self.classes, self.state.tally.examples.tolist(), strict=True))

    def run(
        self,
        examples: Examples,
        score: Mask | None = None,
        reasons: int = 0,
        explained_class: str | None = None,
        scored_at: Ints | None = None,
        runner: Runner = operator.call,
    ) -> Scores:
        """Walk the rows in order: score each that `score` picks, then learn it if it has a label.

        `reasons` is how many features to name for each score. They speak for `explained_class`,
        or else for the predicted one. An example of weight 0 is as one without a label.
        `scored_at` says which of these scores each example was served, or is MISSING.
        """
        labels, weights = examples.labels, examples.weights
        if weights is not None:
            weights = checked_weights(weights, len(examples))
            labels = np.where(weights < MIN_WEIGHT, np.int32(MISSING), labels)
        if score is None:
            scored, places = len(examples), np.arange(len(examples))
        else:
            scored, places = int(np.count_nonzero(score)), np.where(score, score.cumsum() - 1, -1)
        labels = self._classes.encode(labels, examples.names)
        if len(self.classes) > len(self.state.tally.examples):
            self._make_room()
        batch = self.batch(examples.rows, labels, places, weights)
        outputs = self.outputs(scored, reasons)
        if examples.subjects is not None:
            batch = batch._replace(subjects=np.require(examples.subjects, np.uint32, ["C", "W"]))
        if examples.served is not None or scored_at is not None:
            earlier = examples.served_or_unknown() * self._orientation()
            served = scored + np.arange(len(examples))
            if scored_at is not None:
                served = np.where(scored_at == MISSING, served, scored_at)
            batch = batch._replace(served=served)
            outputs = outputs._replace(uncalibrated=np.append(outputs.uncalibrated, earlier, 0))
        if explained_class:
            outputs = outputs._replace(explained=self._classes.codes([explained_class])[0])
        rules = np.empty((scored, reasons), object)
        sources = self.run_rows(batch, outputs, rules, runner)
        explained = self._reasons(batch, outputs, sources, rules) if reasons else None
        uncalibrated = outputs.uncalibrated[:scored] * self._orientation()
        return Scores(list(self.classes), *outputs[:4], explained, uncalibrated)

    def _orientation(self) -> tuple[float, float]:
        """Turns the kernel's log odds into those of `Examples.served`, and back."""
        first_two = list(map(fold, self.classes[:2]))
        return 1.0 if first_two == sorted(first_two) else -1.0, 1.0

    def learn(self, examples: Examples) -> None:
        """A text feature keeps the tokenizer that cut its first words, on every replica."""
        if examples.sklearn_tokens:
            self.tokenizers |= dict.fromkeys(self.without_words(), "sklearn")
        self.run(examples, np.zeros(len(examples), bool))
        if examples.sklearn_tokens:
            self.tokenizers |= dict.fromkeys(self.without_words(), self._tokenizer)

    def without_words(self) -> list[str]:
        """The text features that have learned none."""
        sizes = self.vocabulary()
        return [name for name in self.schema.text if not any(sizes[name])]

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

    def batch(
        self, rows: Rows, labels: Codes, places: Ints, weights: Floats | None = None
    ) -> Inputs:
        """Rows as the kernel reads them, in exactly the types that it was compiled for."""
        utf8, ends, segmented = encoded(rows, list(self.tokenizers.values()))
        if rows.texts.size:
            longest = np.diff(ends[: rows.texts.size + 1 : rows.texts.shape[1]]).max()
            self._reserve("words", longest + SHAPES * rows.texts.shape[1])
        if has_lists(rows.values):
            self.state = arrays.with_recent_items(self.state)
            items = np.array([*(value.count(SEPARATOR) for value in rows.values), 0])
            self._reserve("items", items[rows.codes].sum(1).max(initial=0))
        keys = np.zeros(len(rows.values), np.int64)
        numbers, codes = (
            np.require(rows.numbers, float, ["C", "W"]),
            np.require(rows.codes, np.int32, ["C", "W"]),
        )
        weights = np.ones(len(labels)) if weights is None else weights
        optional = np.zeros(0, np.uint32), np.zeros(0, np.int64)
        columns = numbers, codes, labels, weights, places.astype(np.int64), *optional
        return Inputs(*columns, utf8, ends, segmented, keys)

    def _reserve(self, name: str, room: int) -> None:
        """Make room for the words or the items of one row."""
        if len(getattr(self.state.row, name)) < room:
            row = self.state.row._replace(**{name: np.empty((room, 4), np.int64)})
            self.state = self.state._replace(row=row)

    def outputs(self, n: int, reasons: int) -> Outputs:
        return Outputs(
            known=np.zeros(n, np.int32),
            probabilities=np.zeros((n, len(self.classes))),
            predicted=np.full(n, MISSING, np.int32),
            versions=np.zeros(n, np.int64),
            uncalibrated=np.empty((n, 2)),
            sources=np.full((n, reasons), MISSING, np.int32),
            log_odds=np.zeros((n, reasons)),
            base=np.zeros(n),
            nodes=np.zeros((n, reasons), np.int32),
            words=np.zeros((n, reasons, WORDS_NAMED if self.schema.text else 0, 2), np.int64),
            explained=MISSING,
        )

    def run_rows(
        self,
        batch: Inputs,
        outputs: Outputs,
        rules: _Rules | None = None,
        runner: Runner = operator.call,
    ) -> list[Source]:
        """Fill `outputs` and `rules`, with maintenance when due. Returns what its reasons index."""
        names, done = self._single_sources, 0
        while done < len(batch.labels):
            start, done = done, runner(partial(_run_rows, self.state, batch, outputs, done))
            if rules is not None and rules.size and self.layout.pairs:
                names = self._name(names, rules, outputs, batch.places[start:done])
            if self.state.tally.scalars["halted"][0]:
                label = int(batch.labels[min(done, len(batch.labels) - 1)])
                self.state = maintenance.tidy(self.state, self.layout, label)
                if self.layout.adaptive and self.version:
                    self.state = refit_if_due(self.state, self.layout)
        return names

    def _name(
        self, names: list[Source], rules: _Rules, outputs: Outputs, places: Ints
    ) -> list[Source]:
        """Name the pairs and rules in these answers now, since maintenance may replace them."""
        features, places = self.layout.names, places[places >= 0]
        pairs: list[Source] = [
            (features[a], features[b]) for a, b in self.state.pairs.features.tolist()
        ]
        if len(places):
            span = slice(places[0], places[-1] + 1)
            if outputs.nodes[span].any():
                rules[span] = rules_of(self.state, self.layout, outputs.nodes[span])
            sources = outputs.sources[span]
            sources[sources >= len(features)] += len(names) - len(features)
        return names + pairs

    def _make_room(self) -> None:
        """For classes that are new, which are spelled as the settings declare them."""
        declared = self.settings.classes
        for name, code in zip(declared, self._classes.codes(declared), strict=True):
            if code != MISSING:
                self.classes[code] = name
        self.state = arrays.with_classes(self.state, self.classes, self.settings)

    def _reasons(
        self, batch: Inputs, outputs: Outputs, names: list[Source], rules: _Rules
    ) -> Reasons:
        words = {}
        if self.schema.text:
            text, utf8 = self.layout.text, batch.utf8.data
            rows, ranks = np.nonzero(
                (outputs.sources >= text.start) & (outputs.sources < text.stop)
            )
            spans = outputs.words[rows, ranks].tolist()
            for row, rank, found in zip(rows.tolist(), ranks.tolist(), spans, strict=True):
                words[row, rank] = [str(utf8[a:b], "utf-8", "replace") for a, b in found if b]
        return Reasons(names, outputs.sources, outputs.log_odds, outputs.base, words, rules)


def checked_weights(weights: Floats, n: int) -> Floats:
    """A copy for the kernel, or a ValueError."""
    weights = np.array(weights, float)
    if weights.shape != (n,):
        raise ValueError(f"there are {n} examples, but the weights have the shape {weights.shape}")
    if not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise ValueError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}")
    return weights


def warm_up() -> None:
    """Compile the kernel, or load it from the cache."""
    schema = Schema({"x": "numeric", "y": "numeric"})
    labels = np.repeat(np.array([0, 1], np.int32), 100)  # a burst, so that all maintenance is run
    rows = Rows.blank(schema, len(labels))
    rows.numbers[:] = np.arange(len(labels))[:, None]
    Model(schema, Settings()).run(Examples(rows, labels, ["a", "b"]))


def is_compiled() -> bool:
    """Whether `warm_up` will be quick."""
    return is_cached(run_rows)
