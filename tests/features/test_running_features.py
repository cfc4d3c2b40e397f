"""Running features and their schedule, in the engine."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.engine.engine import Engine
from stream_nb.features import customers
from stream_nb.labels.join import join
from tests.support.activity import (
    DAY,
    START,
    act,
    activity_config,
    assert_each_due_score_once,
    assert_features,
    history,
    outcomes,
    scores,
)

CONFIG = activity_config()
SILENCE = {"when": {"yes": None, "no": {}}, "default": "yes"}

any_event = st.builds(
    lambda who, hours, kind, fields: act(who, hours / 24, kind, **fields),
    st.sampled_from("abcd"),
    st.integers(0, 40).map(lambda n: 6 * n),  # few times, so that many are tied
    st.sampled_from(["login", "pay", "ticket", "profile", "cancel", "rejoin"]),
    st.fixed_dictionaries(
        {},
        optional={
            "amount": st.integers(-500, 500).map(lambda n: n / 4),
            "plan": st.sampled_from(["Basic", "Plus"]),
            "note": st.sampled_from(["too slow", "thanks"]),
        },
    ),
)


def without_seen(predictions):
    return [{key: value for key, value in each.items() if key != "seen"} for each in predictions]


def learned(config, events, **options):
    counts = Counter()
    for _, outcome in outcomes(config, events, **options):
        counts.update(outcome.learned.names[label] for label in outcome.learned.labels)
    return counts


@settings(max_examples=40)
@given(st.lists(any_event, min_size=5, max_size=40), st.booleans(), st.integers(1, 12))
def test_features_equal_pandas_for_late_tied_and_unordered_events(events, in_order, size):
    if in_order:
        events.sort(key=lambda event: event["at"])
    whole = scores(CONFIG, events)
    assert_features(whole, events)
    assert scores(CONFIG, events, size=size) == whole


@pytest.mark.parametrize("partitions", [None, 3])
def test_each_due_score_is_made_once_and_knows_all_events_up_to_its_time(partitions):
    events = history(15)
    made = scores(CONFIG, events, partitions=partitions, size=97)
    assert_features(without_seen(made), events)
    assert_each_due_score_once(made, events, START + 14 * DAY)


def test_results_do_not_depend_on_how_much_one_call_does(monkeypatch):
    events = history(30)
    events[500:500] = ["c1", "c2", {"labels_complete_until": START + 12 * DAY}]
    whole = without_seen(scores(CONFIG, events))
    assert sum(each["status"] == "ok" for each in whole) > 300
    monkeypatch.setattr(customers, "_EMITTED", 21)
    monkeypatch.setattr(join, "WORK", 5)
    assert without_seen(scores(CONFIG, events, size=150)) == whole


def test_scores_that_are_still_due_after_the_last_record_have_their_fields(monkeypatch):
    monkeypatch.setattr(customers, "_EMITTED", 21)
    events = [act(n, 0, plan=f"p{n}") for n in range(100)] + [act(0, 1), act(1, 1)]
    plans = {each["id"]: each["fields"]["plan"] for each in scores(CONFIG, events)}
    assert plans == {n: f"p{n}" for n in range(100)}


def test_scores_are_spread_over_the_period():
    events = [act(f"c{n}", 0) for n in range(2_400)] + [act("c0", 1), act("c1", 1)]
    hours = Counter((each["time"] - START) * 24 // DAY for each in scores(CONFIG, events))
    assert sorted(hours) == list(range(24))
    assert 60 < min(hours.values()) < max(hours.values()) < 140


@pytest.mark.parametrize("strays", [[act("c1", 400)], [act("c1", 400), act("c1", 400.001)]])
def test_one_customers_wrong_clock_changes_no_score(strays):
    events = history(10)
    expected = without_seen(scores(CONFIG, events))
    assert without_seen(scores(CONFIG, events[:200] + strays + events[200:])) == expected


def test_a_silent_customer_is_scored_until_forgotten_and_then_starts_anew():
    config = activity_config(score={"forget_after": "10d"})
    events = [act("gone", 0, "pay", amount=5), *(act("busy", day) for day in range(1, 30))]
    events.insert(21, act("gone", 20.5))
    own = [each for each in scores(config, events) if each["id"] == "gone"]
    before = [each for each in own if each["time"] < START + 20 * DAY]
    assert [int(each["fields"]["silent"]) for each in before] == list(range(10))
    assert {(each["fields"]["events"], each["fields"]["basket"]) for each in own[10:]} == {
        (1, None)
    }


def test_a_tombstone_deletes_the_features_and_the_waiting_predictions():
    engine = Engine(CONFIG)
    events = [act("a", 0), act("b", 0), act("b", 3), act("a", 3), "a", act("b", 4), act("b", 5)]
    made = scores(CONFIG, events, engine=engine)
    assert Counter(each["id"] for each in made) == {"a": 3, "b": 4}
    assert (set(engine.customers.partitions[0].names), engine.join.waiting) == ({"b", ""}, 4)


def test_a_label_from_a_filter_settles_only_earlier_scores():
    config = activity_config(
        score={"every": None, "stop": None, "resume": None},
        labels={"when": {"yes": {"type": "ticket"}}, "min_gap": "0"},
    )
    tickets = [act("a", 0, "ticket"), act("a", 5, "ticket"), act("b", 5, "ticket")]
    tickets += [act("b", 10, "ticket") | {"at": START + 10 * DAY + 1}]
    end = [{"labels_complete_until": START + 30 * DAY}]
    assert learned(config, tickets + end) == {"yes": 1, "no": 3}


@pytest.mark.parametrize("triggered", [False, True])
def test_churn_as_silence_gives_each_score_its_true_class(triggered):
    score = {"stop": None, "resume": None} | ({} if triggered else {"when": None})
    config = activity_config(score=score, labels=SILENCE | {"wait": "2d", "min_gap": "0"})
    events = history(30, customers=60)
    truth = Counter(
        "no"
        if any(e["id"] == p["id"] and 0 < e["at"] - p["time"] <= 2 * DAY for e in events)
        else "yes"
        for p in scores(config, events)
        if p["time"] <= START + 25 * DAY
    )
    engine = Engine(config)
    dated = [
        (outcome.learned.names[label], tenure)
        for _, outcome in outcomes(config, events, engine=engine)
        for label, tenure in zip(
            outcome.learned.labels, outcome.learned.rows.numbers[:, -1], strict=True
        )
    ]
    assert min(truth.values()) > 100
    assert Counter(name for name, _ in dated[: truth.total()]) == truth


def test_where_churn_is_silence_a_rejected_event_costs_no_example():
    config, events = activity_config(labels=SILENCE | {"wait": "1d"}), history(12)
    bad = [act(f"c{n}", 1, "pay", amount="much") for n in range(30)]
    assert learned(config, bad + events) == learned(config, events)
    assert learned(config, events)["yes"] > 20


def side(event):
    return event | {"topic": 1}


def test_a_stalled_main_topic_makes_nobody_look_silent():
    config = activity_config(kafka={"input_topics": ["activity", "customers"]}, labels=SILENCE)
    activity = [event for event in history(30) if event["type"] not in ("profile", "ticket")]
    profiles = [side(act(f"c{n % 30}", n / 4, "profile", plan=f"p{n}")) for n in range(120)]
    early = [event for event in activity + profiles if event["at"] < START + 10 * DAY]
    early.sort(key=lambda event: event["at"])
    stalled = early + [event for event in profiles if event not in early]
    assert max(each["time"] for each in scores(config, stalled)) < START + 10 * DAY
    assert learned(config, stalled) == learned(config, early)

    events = stalled + [event for event in activity if event not in early]
    made = without_seen(scores(config, events))
    assert_features(made[::7], events)
    assert_each_due_score_once(made, sorted(events, key=lambda e: e["at"]), START + 29 * DAY)


def test_a_busy_topic_of_profiles_is_not_taken_for_the_activity():
    unfiltered = {"features": {"events": None}, "output": {"include": None}}
    config = activity_config(kafka={"input_topics": ["activity", "customers"]}, **unfiltered)
    profiles = [side(act(f"c{n % 30}", n / 200, "profile", plan="Plus")) for n in range(4_000)]
    events = sorted(history(10) + profiles, key=lambda event: event["at"])
    assert 9 * DAY < max(each["time"] for each in scores(config, events)) - START < 10 * DAY


def test_a_stalled_topic_of_labels_holds_defaults_back_but_no_scores():
    config = activity_config(kafka={"input_topics": ["activity", "cancellations"]})
    events = [side(e) if e["type"] == "cancel" else e for e in history(30)]
    events = [e for e in events if e["type"] != "cancel" or e["at"] < START + 10 * DAY]
    made = scores(config, events)
    assert max(each["time"] for each in made) > START + 29 * DAY
    assert 0 < learned(config, events).total() <= sum(p["time"] <= START + 4.5 * DAY for p in made)


def test_a_topic_that_takes_over_from_a_retired_one_drives_the_schedule():
    config = activity_config(kafka={"input_topics": ["old", "new"]})
    events = [side(e) if e["at"] > START + 20 * DAY else e for e in history(60)]
    assert_each_due_score_once(scores(config, events), events, START + 59 * DAY)


def test_without_score_each_event_is_scored_with_its_own_plain_features():
    config = activity_config(score=None, labels=None, events={"label": "fraud"})
    events = [act("a", 0, plan="Plus", fraud="no"), act("a", 1, fraud="yes"), act("b", 2)]
    made = scores(config, events)
    assert [(p["fields"]["plan"], p["fields"]["events"]) for p in made] == [
        ("Plus", 1),
        (None, 2),
        (None, 1),
    ]
    assert learned(config, events) == {"no": 1, "yes": 1}


@pytest.mark.parametrize("who", [17, 2.5, "\x01odd", "é\\"])
def test_a_scheduled_score_has_the_id_as_it_was_given(who):
    made = scores(CONFIG, [act(who, 0), act(who, 2), act(who, 3)])
    assert [each["id"] for each in made] == [who] * 2


def test_scores_before_output_since_are_learned_but_not_published():
    events, since = history(20), "2020-09-28T00:00:00Z"
    everything = without_seen(scores(CONFIG, events))
    recent = without_seen(scores(activity_config(output={"since": since}), events))
    assert recent == [each for each in everything if each["time"] >= 1_601_251_200_000]
    assert 0 < len(recent) < len(everything) / 2


def test_strings_that_no_row_holds_are_dropped(monkeypatch):
    monkeypatch.setattr(customers, "_SPARE_STRINGS", 10)
    engine = Engine(CONFIG)
    events = [act(f"c{n % 5}", n / 20, "profile", plan=f"Plan {n}") for n in range(400)]
    assert_features(scores(CONFIG, events, size=9, engine=engine), events)
    assert len(engine.customers._strings.items) < 60
