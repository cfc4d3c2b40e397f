"""Words in any script, and stored models that go on cutting them as they did."""

import random
import unicodedata
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

from stream_nb import NaiveBayes
from stream_nb.columns.framing import Frame
from stream_nb.columns.packing import pack_columns, unpack_columns
from stream_nb.columns.rows import Schema
from stream_nb.errors import FormatError
from stream_nb.model import snapshot
from stream_nb.model.kernel.reading import FIRST, LAST
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from stream_nb.service.model_log import log
from stream_nb.service.model_log.entries import LearnedEntry, to_records
from tests.support.model_streams import chances, examples, trained
from tests.support.simulation import Simulation

KINDS = {"note": "text"}
SCHEMA = Schema(KINDS)
# Written by the last code that had one tokenizer. Never regenerate it.
OLD = msgspec.msgpack.decode(
    zlib.decompress((Path(__file__).parent / "fixtures/format-1-words.msgpack.zlib").read_bytes())
)
PROBES = {"note": OLD["probes"]}


def words(text, mode="adaptive"):
    model, given = Model(SCHEMA, Settings(mode=mode)), examples(KINDS, {"note": [text]})
    batch = model.batch(given.rows, given.labels, np.zeros(1))
    model.run_rows(batch, model.outputs(1, 0))
    row = model.state.row
    spans = row.words[: row.word_ends[1], [FIRST, LAST]]
    return [batch.utf8[first:last].tobytes().decode() for first, last in spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("很差, ok好", "很 很差 差 ok 好"),
        ("すごい", "すご ごい"),
        ("ｶﾞｽ代", "ガス ス代 代"),
        ("ไม่ดี", "ไม่ ม่ดี"),
        ("환불을", "환 환불 불 불을 을"),
        ("खराब सेवा है।", "खराब सेवा है"),
        ("ok👍🏽❤️ 🇩🇪🇫🇷\ufffd", "ok 👍 ❤ 🇩🇪 🇫🇷"),
        ("CAFE\u0301 café", "café café"),
        ("İPTAL KAPALI kapalı", "iptal kapali kapali"),  # noqa: RUF001
        ("Straße STRASSE Kün\u00addigung", "strasse strasse kündigung"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("سَيِّئ", "سيئ"),
    ],
)
def test_the_words_of_other_scripts(text, expected):
    assert words(text) == expected.split()


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_has_scikit_learns_words_beside_any_other_text(text):
    text = f".{text}"
    assert words(text) == words(f"{text} ¿") == CountVectorizer().build_analyzer()(text)


@given(st.text())
def test_textbook_mode_has_scikit_learns_words_in_any_script(text):
    assert words(f".{text}", "textbook") == CountVectorizer().build_analyzer()(text)


@given(st.text(st.characters(max_codepoint=0x30FF, exclude_categories=["C"])), st.integers(1, 30))
def test_composition_changes_nothing(text, repeats):
    text = f"{text[:20]} " * repeats
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


def test_the_longest_texts_fit():
    assert len(words("好" * 170_000)) == 2 * 170_000 - 1
    assert len(words("a" + "\u0315\u0316" * 130_000)) == 1


# The separator; words that tell nothing; those of leavers; those of the others.
LANGUAGES = {
    "zh": ("", "服务 手机 我的 本月 今天 套餐", "很差 退款 取消", "满意 谢谢 很好"),
    "ja": (
        "",
        "サービス 電話 わたしの 今月 は です",
        "ひどい 返金 やめたい",
        "満足 ありがとう いい",
    ),
    "th": ("", "บริการ โทรศัพท์ ของฉัน เดือนนี้ วันนี้ มาก", "แย่ คืนเงิน ยกเลิก", "พอใจ ขอบคุณ ดี"),
    "ko": ("", "서비스 전화 나의 이번달 오늘 요금제", "나빠요 환불 해지", "만족 감사 좋아요"),
    "hi": (" ", "सेवा फोन मेरा महीना आज योजना", "बुरी वापसी धीमी", "खुशी शुक्रिया बढ़िया"),
    "emoji": ("", "📱 📅 👀 📞 💬 🏠", "😡 👎 💔", "😀 👍 ❤️"),
}


def notes(language, n):
    (separator, *groups), chance = LANGUAGES[language], random.Random(0)
    common, *telling = map(str.split, groups)
    y = [chance.randrange(2) for _ in range(n)]
    drawn = [[*chance.sample(common, 4), chance.choice(telling[label])] for label in y]
    return {"note": [separator.join(chance.sample(each, 5)) for each in drawn]}, y


@pytest.mark.parametrize("language", LANGUAGES)
def test_one_word_among_others_tells_the_class(language):
    X, y = notes(language, 200)
    scores = Model(SCHEMA, Settings()).run(examples(KINDS, X, y))
    assert roc_auc_score(y[30:], scores.probabilities[30:, scores.classes.index("1")]) > 0.99


@pytest.mark.parametrize("language", ["zh", "ja", "th"])
def test_sentences_without_spaces_are_inferred_to_be_text_though_they_repeat(language):
    (X, y), model = notes(language, 200), NaiveBayes()
    model.learn_many(pd.DataFrame({"note": X["note"] * 2}), y * 2)
    assert model.explain_one({"note": X["note"][0]}).words["note"]


def test_a_stored_model_scores_and_learns_as_it_did_through_further_saves():
    model = snapshot.loads(OLD["snapshot"], SCHEMA, Settings())
    np.testing.assert_allclose(chances(model, PROBES)["yes"], OLD["then"], atol=1e-5)
    model.learn(examples(KINDS, {"note": OLD["notes"]}, OLD["labels"]))
    saved = snapshot.dumps(model)
    assert Frame("snapshot", b"SNBM", 1).open(saved)  # as an earlier release opens it
    found = chances(snapshot.loads(saved), PROBES)["yes"]
    np.testing.assert_allclose(found, OLD["after_more"], atol=1e-5)


def test_a_new_feature_of_a_stored_model_has_the_new_words_and_earlier_releases_refuse_it():
    kinds = KINDS | {"chat": "text"}
    model = snapshot.loads(OLD["snapshot"], Schema(kinds))
    model.learn(examples(kinds, {"chat": ["😡", "😀"] * 9}, ["yes", "no"] * 9))
    saved = snapshot.dumps(model)
    assert snapshot.loads(saved).tokenizers == {"note": "sklearn", "chat": "unicode"}
    assert chances(snapshot.loads(saved), {"chat": ["😡"]})["yes"][0] > 0.8
    with pytest.raises(FormatError, match="newer format"):
        Frame("snapshot", b"SNBM", 1).open(saved)


def test_the_release_that_logged_the_first_words_decides():
    given = examples(KINDS, {"note": OLD["notes"]}, OLD["labels"])
    old, new = (unpack_columns(d, SCHEMA, SCHEMA) for d in (OLD["logged"], pack_columns(given)))
    wordless = examples(KINDS, {"note": ["?"]}, ["no"])
    wordless.sklearn_tokens = True
    for entries, expected in [
        ([old, new], "sklearn"),
        ([new, old], "unicode"),
        ([wordless, new], "unicode"),
    ]:
        model = Model(SCHEMA, Settings())
        for entry in entries:
            model.learn(entry)
        assert model.tokenizers == {"note": expected}


@pytest.mark.parametrize("upgraded", [True, False])
def test_replicas_agree_on_the_words_of_a_log_before_and_after_its_first_snapshot(
    upgraded, monkeypatch
):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 20)
    run = Simulation(partitions=2, features=dict.fromkeys(["x", "plan", "app"]))
    pairs = enumerate(zip(OLD["notes"], OLD["labels"], strict=True))
    events = [{"id": f"e{n}", "note": note, "y": label} for n, (note, label) in pairs]
    run.start(), run.start()
    if upgraded:
        for record in to_records(LearnedEntry("adaptive", KINDS, OLD["logged"]), "earlier", 1):
            run.kafka.append("s-model", b"earlier", record, 0)
    else:
        run.send(events, partition=0)
    run.until(lambda: sum((run.learned() or {}).values()) == len(events))
    run.send(events, partition=1)
    run.run(45)
    run.start()
    run.until(lambda: sum((run.learned() or {}).values()) == 2 * len(events))
    alone = trained(KINDS, {"note": OLD["notes"] * 2}, OLD["labels"] * 2)
    expected = OLD["after_more"] if upgraded else chances(alone, PROBES)["yes"]
    for service in run.replicas:
        found = chances(service.engine.model, PROBES)["yes"]
        np.testing.assert_allclose(found, expected, atol=1e-5)
