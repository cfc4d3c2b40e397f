import contextlib
import functools
import json
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.columns.framing import Frame
from stream_nb.columns.rows import Schema
from stream_nb.errors import ConfigError, FormatError
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import MIXED, MODES, TABULAR, chances, examples, mixed, trained

FIXTURES = Path(__file__).parent / "fixtures"


@functools.cache
def saved(mode="adaptive", text=True):
    return snapshot.dumps(trained(MIXED if text else TABULAR, *mixed(300), mode=mode), rows_from=0)


@pytest.mark.parametrize("mode", MODES)
def test_format_1_opens_and_answers_as_it_did_when_saved(mode):
    """Never regenerate these files: they stand for the snapshots that users hold."""
    then = json.loads((FIXTURES / "format-1.json").read_text())
    model = snapshot.loads((FIXTURES / f"format-1-{mode}.snap").read_bytes())
    assert model.class_counts() == then["class_counts"]
    np.testing.assert_allclose(chances(model, then["rows"]), pd.DataFrame(then[mode]), atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "altered"),
        (lambda data: Frame("snapshot", data[:4], 3).seal(b""), "newer format"),
        (lambda data: b"id,label\n", "not a stream-nb snapshot"),
        (lambda data: snapshot.FRAME.seal(b"\x91" * 100_000), "damaged"),
    ],
)
def test_bad_bytes_are_refused_with_the_reason(spoil, message):
    with pytest.raises(FormatError, match=message):
        snapshot.loads(spoil(saved()))


def test_a_changed_kind_or_mode_is_refused():
    with pytest.raises(ConfigError, match=r"`a: numeric`.*kinds=\{'a': 'categorical'\}"):
        snapshot.loads(saved(), Schema({**MIXED, "a": "categorical"}))
    with pytest.raises(ConfigError, match=r"model\.mode is textbook.*adaptive"):
        snapshot.loads(saved(), settings=Settings(mode="textbook"))


def test_a_model_with_no_feature_in_common_is_refused_unless_it_is_empty():
    other = Schema({"petal": "numeric"})
    with pytest.raises(ConfigError, match=r"no feature in common.*'plan'.*has 'petal'$"):
        snapshot.loads(saved(), other)
    assert snapshot.loads(snapshot.dumps(Model(Schema(MIXED), Settings())), other).schema is other
    assert snapshot.loads(saved(), Schema({})).version == 300


def test_other_classes_are_refused_but_more_or_fewer_are_not():
    for expected in ([], ["NO"], ["0", "1"], ["maybe", "no", "yes"]):
        snapshot.check_classes(["yes", "no"], expected, "the config")
    with pytest.raises(ConfigError, match=r"only it has 'yes', and only the config has 'gone'$"):
        snapshot.check_classes(["yes", "no"], ["gone", "no"], "the config")


def test_settings_name_a_class_by_its_meaning():
    settings = {"positive_class": "true", "threshold": 0.2, "priors": {"yes": 0.3, "no": 0.7}}
    model = trained(
        {"x": "numeric"}, {"x": [1, 1]}, [0, 1], mode="textbook", classes=["no", "yes"], **settings
    )
    scores = model.run(examples({"x": "numeric"}, {"x": [1]}))
    assert scores.classes == ["no", "yes"]
    assert scores.probabilities[0] == pytest.approx([0.7, 0.3])
    assert scores.predicted[0] == 1


def test_a_stored_model_with_two_classes_that_mean_the_same_keeps_both():
    body = msgspec.msgpack.decode(snapshot.FRAME.open(saved()))
    body["classes"] = ["true", "0", "1"]
    data = snapshot.FRAME.seal(msgspec.msgpack.encode(body))
    model = snapshot.loads(data, settings=Settings(classes=["yes", "no"]))
    assert snapshot.loads(snapshot.dumps(model)).classes == ["yes", "no", "1"]


@pytest.mark.parametrize("mode", MODES)
def test_a_new_feature_starts_empty_and_a_removed_one_counts_as_missing(mode):
    kinds = {
        "extra": "numeric",
        "more": "text",
        **{n: k for n, k in MIXED.items() if n not in ("a", "plan")},
    }
    X, y = mixed(500, 1)
    changed = snapshot.loads(saved(mode), Schema(kinds))
    expected = chances(snapshot.loads(saved(mode)), X.drop(columns=["a", "plan"]))
    np.testing.assert_allclose(
        chances(changed, X.assign(extra=1.0, more="hi")), expected, atol=1e-5
    )
    changed.learn(examples(kinds, X.assign(extra=1.0), y))
    assert changed.describe()[0].spreads["c0"].mean == 1


def test_new_settings_apply_to_a_stored_model():
    X, y = mixed(300)
    loaded = snapshot.loads(saved("textbook"), settings=Settings(mode="textbook", alpha=0.2))
    pd.testing.assert_frame_equal(
        chances(loaded, X), chances(trained(MIXED, X, y, mode="textbook", alpha=0.2), X)
    )
    smaller = snapshot.loads(saved(), settings=Settings(max_categories=4, max_words=4))
    assert all(held <= 4 < evicted for held, evicted in smaller.vocabulary().values())


def places(node):
    """Every (container, key) in decoded MessagePack."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


ODD_NUMBERS = [np.float64(x).tobytes() for x in (np.nan, np.inf, -1, 0, 1e-300, 1e59, 1e300)]
ODD_NUMBERS += [np.int64(x).tobytes() for x in (-1, 1, 2, 3, 299, 1_024, 2**40, 2**53)]
ODD_VALUES = [None, -1, 2**63, 1e300, float("nan"), "", "a", "text", b"", [], {}, ["c0", "C0"]]


@settings(max_examples=600)
@given(st.sampled_from(MODES), st.booleans(), st.randoms(use_true_random=True))
def test_nonsense_under_a_good_checksum_is_refused_or_harmless(mode, text, random):
    body = msgspec.msgpack.decode(snapshot.FRAME.open(saved(mode, text)))
    node, key = random.choice(list(places(body)))
    if isinstance(node[key], bytes) and random.random() < 0.8:
        at = 8 * random.randrange(len(node[key]) // 8 + 1)
        node[key] = node[key][:at] + random.choice(ODD_NUMBERS) + node[key][at + 8 :]
    elif random.random() < 0.3:
        del node[key]
    else:
        node[key] = random.choice(ODD_VALUES)
    with contextlib.suppress(FormatError):
        model = snapshot.loads(snapshot.FRAME.seal(msgspec.msgpack.encode(body)))
        scores = model.run(later(text), reasons=2)
        np.testing.assert_allclose(scores.probabilities.sum(1), 1)
        model.describe()


def with_overall(name, value):
    body = msgspec.msgpack.decode(snapshot.FRAME.open(saved()))
    overall = body["statistics"]["overall"]
    overall[name] = np.full(len(overall[name]) // 8, value).tobytes()
    return snapshot.FRAME.seal(msgspec.msgpack.encode(body))


def test_a_run_that_is_longer_than_the_stream_is_refused():
    with pytest.raises(FormatError, match="run_length"):
        snapshot.loads(with_overall("run_length", 2**53))


def test_a_tiny_mean_weight_does_not_overflow_the_gradients():
    model = snapshot.loads(with_overall("unweighted_mass", 1e59))
    model.learn(later(True))
    assert snapshot.loads(snapshot.dumps(model)).version == 1_200


@functools.cache
def later(text):
    return examples(MIXED if text else TABULAR, *mixed(900, 1))


@given(st.binary(max_size=200))
def test_arbitrary_bodies_are_refused(body):
    with pytest.raises(FormatError):
        snapshot.loads(snapshot.FRAME.seal(body))
