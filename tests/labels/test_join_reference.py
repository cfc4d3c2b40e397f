"""The join against a slow reference, over random arrival orders, cuts, restores and rollbacks."""

from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.events import process
from tests.support.reference_join import (
    Advance,
    Driver,
    Hold,
    Record,
    ReferenceJoin,
    compacted,
    join_config,
    to_records,
)

RULES = st.fixed_dictionaries(
    {
        "wait": st.integers(1, 12),
        "grace": st.integers(0, 4),
        "min_gap": st.sampled_from([0, 1, 3, 20]),
        "default": st.sampled_from([None, "no"]),
    }
)
SEEDS = st.integers(0, 2**32)


def random_steps(seed, count, ids=6, pace=0.5, controls=0.08):
    """Time moves on, but each record strays from it, some of them far."""
    rng = np.random.default_rng(seed)
    disorder = rng.choice([0, 3, 15])
    partitions = int(rng.integers(1, 4))
    steps = []
    for at in range(count):
        time = int(100 + at * pace + rng.normal() * disorder + 60 * (rng.random() < 0.01))
        number = int(rng.integers(ids))
        who, partition = f"c{number}", number % partitions
        key = f"k{number % 4}" if rng.random() < 0.15 else None
        label = str(rng.choice(["yes", "no", "maybe"]))
        if rng.random() < controls:
            hold = Hold(partition, time if rng.random() < 0.4 else None)
            advance = Advance(partition, time, bool(rng.random() < 0.5))
            steps.append(hold if rng.random() < 0.4 else advance)
            continue
        kinds = [
            Record(who, time, float(at), None, partition, key),
            Record(who, time, None, label, partition, key),
            Record(who, time, float(at), label, partition, key),
            Record(key or who, time, partition=partition),
        ]
        steps.append(kinds[rng.choice(4, p=[0.66, 0.22, 0.08, 0.04])])
    return steps


def reference(rules, steps):
    expected = ReferenceJoin(**rules)
    for step in steps:
        expected.apply(step)
    return expected


def small_limits(work):
    stack = ExitStack()
    stack.enter_context(patch("stream_nb.labels.join.join.WORK", work))
    stack.enter_context(patch("stream_nb.labels.join.index._SORTED_AT_ONCE", 2))
    stack.enter_context(patch("stream_nb.labels.join.waiting_store._FORGOTTEN_AT_ONCE", 3))
    return stack


def assert_agree(driver, expected):
    assert driver.story == expected.story
    assert driver.outcomes == +expected.outcomes
    assert driver.join.waiting == expected.waiting


@settings(max_examples=100)
@given(RULES, SEEDS, st.sampled_from([3, 17, 1000]), st.sampled_from([1, 5, 8192]))
def test_the_join_agrees_with_the_reference(rules, seed, batch_size, work):
    steps = random_steps(seed, 100)
    expected = reference(rules, steps)
    with small_limits(work):
        driver = Driver(join_config(**rules)).play(steps, batch_size)
        assert_agree(driver, expected)
        expected.finish()
        assert_agree(driver.finish(), expected)


@settings(max_examples=8)
@given(RULES, SEEDS)
def test_probabilities_and_verdicts_do_not_depend_on_cuts(rules, seed):
    steps = random_steps(seed, 120)
    whole = Driver(join_config(**rules)).play(steps).finish()
    with small_limits(2):
        cut = Driver(join_config(**rules)).play(steps, 1).finish()
    assert cut.served() == whole.served()
    assert cut.evaluations() == whole.evaluations()


@settings(max_examples=15)
@given(RULES, SEEDS, st.sampled_from([4, 1000]))
def test_verdicts_judge_what_was_served(rules, seed, batch_size):
    driver = Driver(join_config(**rules)).play(random_steps(seed, 120), batch_size).finish()
    scored = [line[1] for line in driver.story if line[0] == "scored"]
    served = dict(zip(scored, driver.served(), strict=True))
    expected = [
        (label, max(served[x], key=served[x].get), served[x][label])
        for x, label in driver.learned
        if len(served[x]) > 1 and label in served[x]
    ]
    assert driver.evaluations() == expected


class Service(Driver):
    """Commits after every call, except where `fault` replaces the join or rolls it back."""

    def __init__(self, config, seed, rate):
        super().__init__(config, changelog=True)
        self.config, self.rate, self.rng = config, rate, np.random.default_rng(seed)
        self.holds = dict.fromkeys(range(3))
        self.committed = 0  # records of the log
        self.faults = Counter()
        self.after_call = self.end_transaction

    def play_all(self, steps, batch_size):
        start = 0
        for at, step in enumerate(steps):
            if isinstance(step, Hold):
                self.play(steps[start:at], batch_size)
                self.holds[step.partition], start = step.limit, at
        return self.play(steps[start:], batch_size)

    def end_transaction(self):
        if self.rng.random() < self.rate:
            fault = self.rng.choice([self.restart, self.compact, self.unsure, self.abort])
            self.faults[fault.__name__] += 1
            fault()
        self.join.partitions.commit()
        self.committed = len(self.log)

    def restore(self, log):
        return super().restore(log, int(self.rng.choice([1, 7, 4_000])))

    def restart(self, log=None):
        self.engine.close()
        fresh = Driver(self.config, changelog=True, model=self.engine.model)
        self.engine, self.join = fresh.engine, fresh.join
        self.restore(self.log if log is None else log)
        for partition, limit in self.holds.items():
            self.control(Hold(partition, limit))

    def compact(self):
        self.restart(compacted(self.log))

    def unsure(self):
        """The commit went through, but the service could not tell, and reads some records twice."""
        self.join.partitions.rollback()
        self.restore(self.log[max(self.committed - self.rng.integers(20), 0) :])

    def abort(self):
        self.join.partitions.commit()
        model = self.engine.model
        self.engine.use(type(model)(model.schema, model.settings))
        for step in range(3):
            process(
                self.config, self.engine, to_records(random_steps(step, 60, pace=3, controls=0))
            )
            self.join.partitions.changes()
        self.join.partitions.rollback()
        self.engine.use(model)


@settings(max_examples=40)
@given(RULES, SEEDS, st.sampled_from([5, 30]), st.sampled_from([2, 8192]))
def test_restores_and_rollbacks_change_nothing(rules, seed, batch_size, work):
    steps = random_steps(seed, 90)
    with small_limits(work):
        service = Service(join_config(**rules), seed, rate=0.2).play_all(steps, batch_size)
        calm = Driver(join_config(**rules)).play(steps)
    assert_agree(service, reference(rules, steps))
    assert service.evaluations() == calm.evaluations()


@pytest.mark.parametrize("default", [None, "no"])
def test_a_long_run_with_faults_reuses_memory_and_empties_its_topic(default):
    rules = {"wait": 8, "grace": 2, "min_gap": 1, "default": default}
    steps = random_steps(5, 30_000, ids=300, pace=0.02, controls=0.001)
    calm = Driver(join_config(**rules)).play(steps)
    service = Service(join_config(**rules), 1, rate=0.1).play_all(steps, 700)
    assert len(service.faults) > 2
    assert service.story == calm.story
    assert service.outcomes == calm.outcomes

    for partition in range(3):
        service.holds[partition] = None
        end = [Record(who, 5_000, 1.0, "no", partition) for who in "xyz"]
        service.play([Hold(partition, None), *end])
    assert service.join.waiting == 0
    assert len(compacted(service.log)) <= 6  # each partition's watermark and last labels
