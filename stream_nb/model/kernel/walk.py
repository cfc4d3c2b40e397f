"""The loop: read a row, score it, learn it."""

from stream_nb.model.kernel import answering, evidence, learning, reading, textbook, training
from stream_nb.model.kernel.jit import entry, wide
from stream_nb.model.kernel.state import LONG, SHORT, Answers, Batch, State

MAX_UNIT = 1e30
MAX_SKIPPED = 256


@entry
def walk(state: State, batch: Batch, answers: Answers, start: int) -> int:
    """Work from row `start` until the end, or until upkeep is due. Returns the next row.

    The steps are called from here directly, since each level of nesting is compiled anew.
    """
    plan, tally, moments, tables, weights, recent, pairs, row = state
    now = tally.scalars[0]
    for i in range(start, len(batch.labels)):
        label, place, known = wide(batch.labels[i]), batch.places[i], now["known"]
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
                nothing = (wide(-1), 0.0, 0.0)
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

        burst, due = plan.adaptive and training.in_burst(tally, label), False
        if burst:
            now["skipped"] += 1
            due = now["skipped"] >= MAX_SKIPPED or now["run_length"] >= now["refit_at"]
        elif plan.adaptive and known > max(label, 1):
            training.step_weights(tally, weights, row, label)
            learning.forget_if_shocked(tally, row.probabilities[label])
        long, short = tally.unit[LONG], 0.0 if burst else tally.unit[SHORT]
        if plan.adaptive:
            learning.tame(tally, moments, row, burst)
            learning.keep(tally, recent, row, label, long, short)
            due |= now["version"] + 1 >= now["review_at"]
        for own in (wide(0), label + 1):
            learning.add_numbers(moments, row, own, long, short)
        due |= learning.add_keys(plan, tables, batch, i, row, long, short)
        due |= learning.add_words(plan, tables, batch, i, row, long, short)
        learning.advance(plan, tally, label, long, short)
        if due or max(tally.unit[LONG], tally.unit[SHORT]) > MAX_UNIT:
            now["halted"] = True
            return i + 1
    return len(batch.labels)
