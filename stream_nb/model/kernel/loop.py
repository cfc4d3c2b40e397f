"""The loop: read a row, score it, learn it."""

from stream_nb.columns.jit import entry, wide
from stream_nb.model.kernel import (
    adaptive,
    evidence,
    items,
    learning,
    predicting,
    reading,
    textbook,
    tokens,
    training,
    trees,
)
from stream_nb.model.kernel.state import LONG, SHORT, Inputs, Outputs, State

MAX_UNIT = 1e30
MAX_SKIPPED = 256


@entry
def run_rows(state: State, batch: Inputs, outputs: Outputs, start: int) -> int:
    """Work from row `start` until the end, or until maintenance is due. Returns the next row.

    The steps are called from here directly, since each level of nesting is compiled anew.
    """
    spec, tally, moments, tables, weights, buffer, pairs, boosted, row = state
    now = tally.scalars[0]
    for i in range(start, len(batch.labels)):
        label, place, known = wide(batch.labels[i]), batch.places[i], now["known"]
        if label < 0 and place < 0:
            continue
        if label >= tables.counts.shape[1]:
            now["halted"] = True
            return i

        has_list = reading.read_values(spec, batch, i, row)
        if spec.growing and label < 0:
            reading.pull_in(spec, tally, moments, tables, row)
        reading.look_up(spec, tables, pairs, row)
        fit = items.read(spec, tables, batch, i, row) if has_list else True
        if spec.texts:
            tokens.read_words(spec, tables, batch, i, row)
            fit &= tokens.words_fit(tables, row)
        if label >= 0 and not fit:
            now["halted"] = True
            return i
        if spec.texts:
            now["stamp"] += 1
            if spec.adaptive:
                evidence.drop_repeats(tally, tables, row)

        sampled = label >= 0 and (now["version"] < 512 or now["version"] % 32 == 0)
        explained = place >= 0 and outputs.sources.shape[1] > 0
        is_walked = trees.are_due(tally, boosted, label >= 0)
        is_mixed = is_walked and boosted.scalars[0]["served"]
        if known > 1 and (spec.adaptive or place >= 0 or sampled):
            if spec.adaptive:
                nothing = (wide(-1), 0.0, 0.0)
                adaptive.score(tally, moments, tables, weights, row, len(pairs.born), nothing)
            else:
                textbook.score(spec, tally, moments, tables, row)
            own_score = row.scores[1]
            if is_walked:
                trees.score(boosted, row)
            if is_mixed:
                row.scores[1] = row.scores[0] + row.odds[2]
            predicting.softmax(row, known)
            predicted = predicting.decide(spec, row, known)
            if place >= 0:
                outputs.predicted[place] = predicted
                for k in range(known):
                    outputs.probabilities[place, k] = row.probabilities[k]
            for explaining in range(1 - sampled, 1 + explained):  # one call compiles sooner
                subject = predicted
                if explaining and 0 <= outputs.explained < known:
                    subject = outputs.explained
                rival = predicting.best_class(row, known, subject)
                predicting.split_odds(spec, weights, row, subject, rival)
                if is_mixed:
                    trees.share_out(boosted, row, subject)
                if explaining:
                    predicting.merge_twins(pairs.features, row)
                    predicting.explain(spec, tally, tables, row, outputs, place, subject, rival)
                    if is_mixed:
                        trees.name_nodes(row, outputs, place)
                else:
                    predicting.note_influence(tally, row)
            if is_mixed and label >= 0:  # Naive Bayes learns from its own errors
                row.scores[1] = own_score
                predicting.softmax(row, known)
        if place >= 0:
            outputs.known[place], outputs.versions[place] = known, now["version"]
        if label < 0:
            continue

        weight = batch.weights[i]
        burst, due = spec.adaptive and training.in_burst(tally, label), False
        if burst:
            now["skipped"] += 1
            due = now["skipped"] >= MAX_SKIPPED or now["run_length"] >= now["refit_at"]
        elif spec.adaptive and known > max(label, 1):
            importance = training.step_weights(tally, weights, row, label, weight)
            if is_walked:
                trees.learn(tally, boosted, row, label, importance)
            learning.forget_if_loss_jumps(tally, row.probabilities[label])
        long, short = weight * tally.unit[LONG], 0.0 if burst else weight * tally.unit[SHORT]
        if spec.adaptive:
            learning.clip_outliers(tally, moments, row, burst)
            learning.keep(tally, buffer, row, label, weight, long, short)
            if len(buffer.items) and (has_list or buffer.items[0, now["cursor"], 0]):
                items.keep(buffer.items, now["cursor"], row)
            due |= now["version"] + 1 >= now["review_at"]
        for own in (wide(0), label + 1):
            # scikit-learn takes `var_smoothing` from a pooled variance that ignores weights.
            counted = long if spec.adaptive or own else 1.0
            learning.add_numbers(moments, row, own, counted, short)
        due |= learning.add_keys(spec, tables, batch, i, row, long, short)
        due |= learning.add_words(spec, tables, batch, i, row, long, short)
        if has_list:
            due |= items.learn(tables, batch.utf8, row, label, long, short)
        learning.advance(spec, tally, label, weight, burst)
        if due or label >= known or max(tally.unit[LONG], tally.unit[SHORT]) > MAX_UNIT:
            now["halted"] = True
            return i + 1
    return len(batch.labels)
