"""The loop: read a row, score it, learn it."""

import numpy as np

from stream_nb.model.kernel import answering, evidence, learning, reading, textbook, training
from stream_nb.model.kernel.jit import entry
from stream_nb.model.kernel.state import LONG, SHORT, Answers, Batch, State

MAX_UNIT = 1e30
MAX_SKIPPED = 256
REACH, REACH_IN_BURST = 8.0, 100.0  # a burst may bring a class unlike all those before it


@entry
def walk(state: State, batch: Batch, answers: Answers, start: int) -> int:
    """Work from row `start` until the end, or until upkeep is due. Returns the next row.

    The steps are called from here directly, since each level of nesting is compiled anew.
    """
    plan, tally, moments, tables, weights, recent, pairs, row = state
    now = tally.scalars[0]
    for i in range(start, len(batch.labels)):
        label, place, known = np.int64(batch.labels[i]), batch.places[i], now["known"]
        if label < 0 and place < 0:
            continue

        reading.read_values(plan, batch, i, row)
        reading.look_up(plan, tables, pairs, row)
        if plan.texts:
            reading.read_words(plan, tables, batch, i, row)
            if label >= 0 and not reading.words_fit(tables, row):
                now["halted"] = True
                return i
            now["stamp"] += 1
            if plan.adaptive:
                evidence.drop_repeats(tally, tables, row)

        sampled = label >= 0 and (now["version"] < 512 or now["version"] % 32 == 0)
        explained = place >= 0 and answers.sources.shape[1] > 0
        if known > 1 and (plan.adaptive or place >= 0 or sampled):
            if plan.adaptive:
                nothing = (np.int64(-1), 0.0, 0.0)
                evidence.score(tally, moments, tables, weights, row, len(pairs.born), nothing)
            else:
                textbook.score(plan, tally, moments, tables, row)
            answering.softmax(row, known)
            predicted = answering.decide(plan, row, known)
            if place >= 0:
                answers.predicted[place] = predicted
                for k in range(known):
                    answers.probabilities[place, k] = row.probabilities[k]
            if sampled or explained:
                rival = answering.best_class(row, known, predicted)
                answering.split_odds(plan, weights, row, predicted, rival)
                if sampled:
                    answering.note_influence(tally, row)
                if explained:
                    answering.merge_twins(pairs, row)
                    answering.explain(plan, tally, tables, row, answers, place, predicted, rival)
        if place >= 0:
            answers.known[place], answers.versions[place] = known, now["version"]
        if label < 0:
            continue

        long, short, due = tally.unit[LONG], tally.unit[SHORT], False
        if plan.adaptive:
            burst = training.in_burst(tally, label)
            if burst:
                short = 0.0
                now["skipped"] += 1
                due = now["skipped"] >= MAX_SKIPPED or now["run_length"] >= now["refit_at"]
            elif known > max(label, 1):
                training.step_weights(tally, weights, row, label)
            learning.tame(tally, moments, row, REACH_IN_BURST if burst else REACH)
            learning.keep(tally, recent, row, label, long, short)
            due |= now["version"] + 1 >= now["review_at"]
        for own in (np.int64(0), label + 1):
            learning.add_numbers(moments, row, own, long, short)
        due |= learning.add_keys(plan, tables, batch, i, row, long, short)
        due |= learning.add_words(plan, tables, batch, i, row, long, short)
        learning.advance(plan, tally, label, long, short)
        if due or max(tally.unit[LONG], tally.unit[SHORT]) > MAX_UNIT:
            now["halted"] = True
            return i + 1
    return len(batch.labels)
