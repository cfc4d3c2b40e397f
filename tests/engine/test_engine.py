"""The engine without a label join."""

from stream_nb.formats.deserializer import Records
from tests.support.reference_join import Driver, Record, join_config


def labelled(*labels):
    return [Record("id", x=float(x), label=label) for x, label in enumerate(labels)]


def reasons(driver):
    return [(r.position, r.reason) for outcome in driver.results for r in outcome.batch.rejections]


def test_the_next_event_already_sees_a_label():
    driver = Driver(join_config()).play(labelled("a", "b", None))
    assert driver.results[0].scores.versions.tolist() == [0, 1, 2]
    assert [list(served) for served in driver.served()] == [[], ["a"], ["a", "b"]]


def test_warming_up_and_new_classes_are_not_judged():
    driver = Driver(join_config()).play(labelled("a", "a", "b", "b", "c", "c"))
    evaluations = driver.results[0].evaluations
    assert evaluations.positions.tolist() == [3, 5]
    assert [evaluations.classes[code] for code in evaluations.actual] == ["b", "c"]
    assert evaluations.probabilities[0, 2] == 0


def test_a_class_is_spelled_as_first_seen():
    driver = Driver(join_config()).play(labelled("Yes", "yes ", "YES"), 2)
    assert [label for _, label in driver.learned] == ["Yes"] * 3


def test_an_undeclared_class_is_rejected():
    driver = Driver(join_config(model={"classes": ["no", "yes"]})).play(labelled("YES", "yse"))
    assert driver.story == [("scored", 0.0), ("learned", 0.0, "yes")]
    assert reasons(driver) == [(1, "unknown_class")]


def test_a_class_too_many_is_rejected():
    driver = Driver(join_config(model={"max_classes": 2})).play(labelled("a", "b", "c", "A"))
    assert reasons(driver) == [(2, "too_many_classes")]


def test_a_frozen_model_is_judged_but_learns_nothing():
    model = Driver(join_config()).play(labelled("a", "b")).engine.model
    frozen = Driver(join_config(model={"learn": False}), model=model).play(labelled("a", "b"))
    assert (model.version, frozen.learned, len(frozen.evaluations())) == (2, [], 2)


def test_a_label_alone_is_rejected_with_a_hint_and_a_tombstone_is_counted():
    records = Records([b'{"id": 1, "label": "a"}', None], int)
    outcome = Driver(join_config()).feed(records).results[0]
    assert [r.reason for r in outcome.batch.rejections] == ["label_without_features"]
    assert "labels.wait" in outcome.batch.rejections[0].detail
    assert (len(outcome.batch), len(outcome.batch.tombstones), len(outcome.scored)) == (2, 1, 0)
