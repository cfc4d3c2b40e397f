"""The loop: read a row, score it, learn it."""

import math

from stream_nb.columns.jit import parallel_entry, wide
from stream_nb.model.kernel import (
    adaptive,
    calibration,
    evidence,
    items,
    learning,
    predicting,
    reading,
    recurrence,
    textbook,
    tokens,
    training,
    trees,
)
from stream_nb.model.kernel.state import LONG, SHORT, Inputs, Outputs, State

MAX_UNIT = 1e30
MAX_SKIPPED = 256


@parallel_entry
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
        is_kept = spec.adaptive and label >= 0
        if is_kept:
            who = wide(batch.subjects[i]) if len(batch.subjects) else 0
            if not (who or spec.texts):
                who = recurrence.fingerprint(row)
            is_kept = recurrence.note(tally, buffer.subjects, who, label)
        is_walked = trees.are_due(tally, boosted, is_kept)
        is_calibrated, odds = known == 2 and now["slope"] < 1, math.nan
        is_mixed = is_walked and boosted.scalars[0]["served"]
        if known > 1 and (spec.adaptive or place >= 0 or sampled):
            if spec.adaptive:
                nothing = (wide(-1), 0.0, 0.0)
                adaptive.score(tally, moments, tables, weights, row, len(pairs.born), nothing)
            else:
                textbook.score(spec, tally, moments, tables, row)
            for k in range(known):
                row.by_model[trees.BAYES, k] = row.scores[k]
            if is_walked:
                trees.score(boosted, row, known)
            for k in range(known if is_mixed else 0):
                row.scores[k] = row.by_model[trees.MIXED, k]
            if known == 2 and spec.adaptive:
                odds = row.scores[1] - row.scores[0]
            if is_calibrated:
                calibration.apply(tally, row)
            predicting.set_probabilities(row, known)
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
                    trees.share_out(boosted, row, subject, rival)
                for source in range(len(row.parts) if is_calibrated and explaining else 0):
                    row.parts[source] *= now["slope"]
                if explaining:
                    predicting.merge_twins(pairs.features, row)
                    predicting.explain(spec, tally, tables, row, outputs, place, subject, rival)
                    if is_mixed:
                        trees.name_nodes(row, outputs, place)
                else:
                    predicting.note_influence(tally, row)
            for k in range(known):  # Naive Bayes learns from its own errors
                row.scores[k] = row.by_model[trees.BAYES, k]
        if place >= 0:
            outputs.known[place], outputs.versions[place] = known, now["version"]
            outputs.uncalibrated[place, 0], outputs.uncalibrated[place, 1] = odds, now["version"]
        if label < 0:
            continue

        if is_repeat := spec.adaptive and not is_kept:
            recurrence.leave_out_pairs(weights, row, len(pairs.born), known)
        if known > 1 and (is_repeat or is_mixed or is_calibrated):
            predicting.set_probabilities(row, known)
        weight = batch.weights[i]
        burst, due = spec.adaptive and training.in_burst(tally, label), False
        if burst:
            now["skipped"] += 1
            due = now["skipped"] >= MAX_SKIPPED or now["run_length"] >= now["refit_at"]
        elif spec.adaptive and known > max(label, 1):
            importance = training.step_weights(tally, weights, row, label, weight)
            if is_walked and is_kept:
                trees.learn(tally, boosted, row, label, importance)
            delay = 0.0
            if len(batch.served) and outputs.uncalibrated[batch.served[i], 1] < now["version"]:
                odds = outputs.uncalibrated[batch.served[i], 0]
                delay = now["version"] - outputs.uncalibrated[batch.served[i], 1]
            if known == 2 and odds == odds and (delay or is_calibrated):
                calibration.learn(tally, odds, delay, label, importance)
            learning.forget_if_loss_jumps(tally, row.probabilities[label])
        long, short = weight * tally.unit[LONG], 0.0 if burst else weight * tally.unit[SHORT]
        if spec.adaptive:
            learning.clip_outliers(tally, moments, row, burst)
            due |= now["version"] + 1 >= now["review_at"]
            due |= now["recurs_until"] > 0 and not now["recurring"]
        if is_kept:
            learning.keep(tally, buffer, row, label, weight, long, short)
            if len(buffer.items) and (has_list or buffer.items[0, now["cursor"], 0]):
                items.keep(buffer.items, now["cursor"], row)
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
