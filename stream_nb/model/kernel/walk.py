"""The loop: read a row, score it, learn it."""

from stream_nb.model.kernel import answering, evidence, learning, reading, textbook
from stream_nb.model.kernel.jit import dot, entry
from stream_nb.model.kernel.state import LONG, SHORT, Answers, Batch, State

LONG_GROWTH = 1 / (1 - 1 / 100_000)
SHORT_GROWTH = 1 / (1 - 1 / 1_000)
MAX_UNIT = 1e30


@entry
def walk(state: State, batch: Batch, answers: Answers, start: int) -> int:
    """Work from row `start` until the end, or until upkeep is due. Returns the next row."""
    plan, tally, moments, tables, weights, row = state
    now = tally.scalars[0]
    texts = len(row.word_ends) - 1
    for i in range(start, len(batch.labels)):
        label, place, known = batch.labels[i], batch.places[i], now["known"]
        if label < 0 and place < 0:
            continue
        reading.read_values(plan, batch, i, row)
        if plan.adaptive:
            reading.read_bins(row, len(plan.binary))
        reading.look_up(tables, row)
        if texts:
            reading.read_words(plan, tables, batch, i, row)
            for f in range(texts):
                table = len(row.keys) + f
                needed = tables.held[table] + row.word_ends[f + 1] - row.word_ends[f]
                if label >= 0 and needed > tables.start[table + 1] - tables.start[table]:
                    now["crowded"] = True
                    return i
            if plan.adaptive:
                evidence.drop_repeats(tally, tables, row)
            else:
                now["stamp"] += 1
        sampled = label >= 0 and (now["version"] < 64 or now["version"] % 32 == 0)
        if known > 1 and (plan.adaptive or place >= 0 or sampled):
            if plan.adaptive:
                evidence.priors(tally, row, known)
                evidence.cells(tables, row, known)
                evidence.curves(tally, moments, row, known)
                evidence.take_logs(row, known)
                evidence.words(tally, tables, row, known)
                for k in range(known):
                    row.scores[k] = weights.bias[k] + dot(weights.value, row.evidence[k])
            else:
                textbook.gaussians(plan, moments, row, known)
                textbook.categories(plan, tables, row, known)
                textbook.words(plan, tables, row, known)
                textbook.add_up(plan, tally, row, known)
            answering.softmax(row, known)
            a = answering.decide(plan, row, known)
            explained = place >= 0 and answers.sources.shape[1] > 0
            b = 0
            if sampled or explained:
                b = answering.best_class(row, known, a)
                answering.split_odds(plan, weights, row, a, b)
            if sampled:
                pace = max(1 / now["version"], 1 / 64)
                for s in range(len(row.parts)):
                    tally.influence[s] += pace * (min(abs(row.parts[s]), 20.0) - tally.influence[s])
            if place >= 0:
                answers.predicted[place] = a
                for k in range(known):
                    answers.probabilities[place, k] = row.probabilities[k]
            if explained:
                answering.name_reasons(row, answers, place, a, b)
                for r in range(answers.sources.shape[1]):
                    f = answers.sources[place, r] - (len(plan.columns) - texts)
                    if 0 <= f < texts:
                        x, y = (a, b) if answers.log_odds[place, r] > 0 else (b, a)
                        spans = answers.words[place, r]
                        answering.name_words(plan, tally, tables, row, f, x, y, spans)
        if place >= 0:
            answers.known[place] = known
            answers.versions[place] = now["version"]
        if label < 0:
            continue
        now["known"] = max(known, label + 1)
        burst = plan.adaptive and learning.in_burst(tally, label)
        if plan.adaptive and not burst and known > 1 and label < known:
            learning.step_weights(weights, row, label, known)
        long, short = tally.unit[LONG], 0.0 if burst else tally.unit[SHORT]
        for own in (0, label + 1):
            learning.add_numbers(moments, row, own, long, short)
        crowded = learning.add_keys(plan, tables, batch, i, row, long, short)
        crowded |= learning.add_words(plan, tables, batch, i, row, long, short)
        tally.examples[label] += 1
        tally.mass[label, LONG] += long
        tally.mass[label, SHORT] += short
        now["version"] += 1
        if plan.adaptive:
            tally.unit[LONG] *= LONG_GROWTH
        if not burst:
            tally.unit[SHORT] *= SHORT_GROWTH
        if crowded or max(tally.unit[LONG], tally.unit[SHORT]) > MAX_UNIT:
            now["crowded"] = True
            return i + 1
    return len(batch.labels)
