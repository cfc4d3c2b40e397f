"""Campaigns, example weights, and labels by filter on ready-made rows."""

import json
from collections import Counter

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from stream_nb.columns.ids import hash_ids, held_out
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from tests.support.activity import DAY, START, act, outcomes, scores
from tests.support.campaign_year import simulate
from tests.support.simulation import Simulation, under_faults

LABELS = {"wait": "10d", "when": {"yes": {"type": "cancel"}}, "default": "no"}
ROWS = {"events": {"id": "id", "time": "at"}, "features": {"x": "numeric"}, "labels": LABELS}
CAMPAIGN = LABELS | {"treated": {"type": "call"}, "holdout": 0.2}


def complete(day):
    return {"id": "any", "labels_complete_until": START + day * DAY}


def learned(config, events, **options):
    """Each example's feature, class and weight."""
    return [
        (x, outcome.learned.names[label], weight)
        for _, outcome in outcomes(config, events, **options)
        for x, label, weight in zip(
            outcome.learned.rows.numbers[:, 0].tolist(),
            outcome.learned.labels,
            outcome.learned.weights_or_ones().tolist(),
            strict=True,
        )
    ]


def campaign_events(count):
    """Half of those with x = 1 would leave. Any of them who is called stays."""
    ids = [f"c{n}" for n in range(count)]
    held, events = held_out(hash_ids(ids), 0.2), []
    for n, who in enumerate(ids):
        day = 100 * n / count
        events.append(act(who, day, "row", x=n % 2))
        if n % 2 and not held[n] and day > 20:
            events.append(act(who, day + 1, "call"))
        elif n % 4 == 1 or n % 40 == 0:
            events.append(act(who, day + 2, "cancel"))
    return [*sorted(events, key=lambda event: event["at"]), complete(200)]


def test_a_matching_event_is_a_label_and_other_events_without_features_are_rejected():
    config = Config.model_validate(ROWS)
    events = [act("a", 0, x=1), act("b", 0, x=2), act("a", 3, "CANCEL "), act("b", 3), complete(20)]
    assert sorted(learned(config, events)) == [(1, "yes", 1), (2, "no", 1)]
    rejected = [r.reason for _, each in outcomes(config, events) for r in each.batch.rejections]
    assert rejected == ["no_features"]


def test_a_matching_event_that_is_rejected_gives_its_customer_no_default():
    events = [act("a", 0, x=1), act("b", 0, x=2), act("a", 3, "cancel") | {"at": "soon"}]
    assert learned(Config.model_validate(ROWS), [*events, complete(20)]) == [(2, "no", 1)]


@pytest.mark.parametrize(("day", "count"), [(9, 1), (10, 0), (20, 0), (30, 0), (31, 1)])
def test_a_score_within_a_wait_of_a_call_is_not_learned(day, count):
    events = sorted([act("a", 20, x=1), act("a", day, "call")], key=lambda event: event["at"])
    config = Config.model_validate(ROWS | {"labels": CAMPAIGN})
    assert len(learned(config, [*events, complete(60)])) == count


def test_the_holdout_is_a_stable_share_that_only_grows():
    events = [act(f"c{n}", 0, x=1) for n in range(4_000)]
    held = [
        {
            p["id"]
            for p in scores(Config.model_validate(ROWS | {"labels": labels}), events)
            if "holdout" in p
        }
        for labels in (CAMPAIGN | {"holdout": 0.1}, CAMPAIGN)
    ]
    assert held[0] < held[1]
    assert [len(ids) / 4_000 for ids in held] == pytest.approx([0.1, 0.2], abs=0.02)


def test_the_holdout_makes_up_for_the_treated_whatever_the_batches():
    config, events = Config.model_validate(ROWS | {"labels": CAMPAIGN}), campaign_events(8_000)
    examples = learned(config, events)
    mass = Counter()
    for x, name, weight in examples:
        mass[x, name] += weight
    assert mass == pytest.approx(
        {(1, "yes"): 2_000, (1, "no"): 2_000, (0, "yes"): 200, (0, "no"): 3_800}, rel=0.1
    )
    assert learned(config, events, size=211) == examples


def test_a_campaign_that_saves_most_churners_leaves_the_scores_as_they_were():
    usual, campaign = (simulate(0, calls, customers=3_000) for calls in (False, True))
    assert campaign[:3] == pytest.approx(usual[:3], rel=0.25)
    (treated, left), (held, would_leave) = map(campaign.counts.flagged, ("treated", "holdout"))
    assert left / treated < 0.5 * would_leave / held


def test_weights_and_the_campaigns_tallies_survive_faults():
    settings = ROWS | {"labels": CAMPAIGN, "model": {"mode": "textbook"}}
    events = campaign_events(600)
    unset = {"features": dict.fromkeys(["plan", "app", "note"]), "events": {"label": None}}
    run = Simulation(**settings | {k: settings[k] | v for k, v in unset.items()})
    run.kafka.poll_records = 7
    run.send(events)
    under_faults(run, 60, lambda _: None)
    run.run(30)
    mass = Counter()
    for _, name, weight in learned(run.config, events):
        mass[name] += weight
    for service in run.replicas:
        model = service.engine.model
        assert dict(zip(model.classes, model.state.tally.mass[:, 0], strict=True)) == pytest.approx(
            mass
        )


@pytest.mark.parametrize("late", [False, True])
def test_events_weight_counts_as_scikit_learns_sample_weight(late):
    random = np.random.default_rng(0)
    y, w = random.integers(2, size=200), random.integers(0, 4, 200)
    x = random.normal(y, 1)
    events = [act(f"c{n}", 0, x=x[n], w=int(w[n])) for n in range(200)]
    labels = [{"id": f"c{n}", "at": START + DAY, "y": int(y[n])} for n in range(200)]
    events = events + labels if late else [a | b for a, b in zip(events, labels, strict=True)]
    settings = {
        "events": ROWS["events"] | {"label": "y", "weight": "w"},
        "features": {"x": "numeric"},
    }
    settings |= {"model": {"mode": "textbook"}, "labels": {"wait": "10d"} if late else None}
    config = Config.model_validate(settings)
    engine = Engine(config)
    *_, probe = scores(config, [*events, act("probe", 2, x=0.7)], engine=engine, size=50)
    expected = GaussianNB().fit(x[:, None], y, w).predict_proba([[0.7]])[0, 1]
    assert probe["probabilities"]["1"] == pytest.approx(expected)
    assert engine.model.version == np.count_nonzero(w)


@pytest.mark.parametrize("weight", [-1, "heavy", 1e13])
def test_a_wrong_weight_is_rejected(weight):
    config = Config.model_validate(ROWS | {"events": ROWS["events"] | {"weight": "w"}})
    [(_, outcome)] = outcomes(config, [act("a", 0, x=1, w=weight)])
    assert [rejection.reason for rejection in outcome.batch.rejections] == ["bad_weight"]


def test_included_fields_are_copied_as_given():
    config = Config.model_validate(ROWS | {"output": {"include": "x, user.email, vip"}})
    events = [act("a", 0, x="1.5", user={"email": "A@example.com"}, vip=True), act("b", 0, x=2)]
    assert json.dumps([each["fields"] for each in scores(config, events)]) == json.dumps(
        [
            {"x": 1.5, "user.email": "A@example.com", "vip": True},
            {"x": 2.0, "user.email": None, "vip": None},
        ]
    )
