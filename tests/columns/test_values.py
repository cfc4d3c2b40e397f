"""Numbers, flags and labels as people write them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.columns.values import to_category, to_class, to_flag, to_number

PLACEHOLDERS = ["NA", "n/a", " N/A ", "None", "<NA>", "\\N", "#N/A", "NULL", "nan", "?", "#DIV/0!"]


@pytest.mark.parametrize("word", PLACEHOLDERS)
def test_a_placeholder_is_missing_except_as_a_category_or_a_declared_class(word):
    assert math.isnan(to_number(word))
    assert to_flag(word) == to_class(word) == ""
    assert to_category(word) == word.strip().lower()
    assert to_class(word, {word.strip().lower()}) == word.strip()


@pytest.mark.parametrize("name", ["none", "unknown", "-", "N", "0"])
def test_a_word_that_people_use_for_a_class_stays_one(name):
    assert to_class(name) == name


def test_flags():
    assert {to_flag(word) for word in ("Y", "t", "TRUE", " yes", 1, 1.0, True, "on")} == {"true"}
    assert {to_flag(word) for word in ("n", "F", "False", "NO", 0, "0.0", False)} == {"false"}
    with pytest.raises(ValueError, match="not true/false"):
        to_flag("M")


@pytest.mark.parametrize(
    ("number", "texts"),
    [
        (0.1122, ["11.22%", "11,22 %", "%11,22", "+11.220%"]),
        (1234.5, ["$1,234.50", "1,234.5", "1 234.5", "1\u202f234,5", "1.234,50 €", "R$ 1.234,50"]),
        (1234.5, ["CHF 1'234.50", "USD1234.5", " $ 1,234.50 ", "1234,5 zł"]),
        (-1234, ["(1234)", "($1,234)", "$(1,234.00)", "-$1,234", "$-1234", "1234-", "\u22121 234"]),
        (1_234_567, ["1,234,567", "1 234 567", "₹12,34,567", "1.234.567 €"]),
        (3.459, ["$3.459", "3.459"]),
        (0, ["$ -", "0%"]),
    ],
)
def test_numbers_as_people_write_them(number, texts):
    assert [to_number(text) for text in texts] == [number] * len(texts)


@pytest.mark.parametrize(
    ("why", "texts"),
    [
        ("ambiguous", ["1,234", "1.234 €", "€1,234", "(1,234)"]),
        ("decimal comma", ["12,5", "1.234,5", "1.234.567"]),
        ("not a number", ["1_0", "12 34", "1,2,3", "5 kg", "5k", "1-2", "<5", "$5%", "5$5", "$"]),
        ("not a number", ["--5", "-(5)", "(5", "10.0.0.1", "2027-01-31", "(555) 123", True, [1]]),
    ],
)
def test_what_is_no_one_number_is_refused_by_name(why, texts):
    for text in texts:
        with pytest.raises(ValueError, match=why):
            to_number(text)


def test_a_column_s_decimal_mark_settles_it():
    assert [to_number(text, ",") for text in ("1,234", "1.234", "1.234 €")] == [1.234, 1234, 1234]
    assert [to_number(text, ".") for text in ("1,234", "1.234", "1.234 €")] == [1234, 1.234, 1.234]
    with pytest.raises(ValueError, match="another decimal mark"):
        to_number("1.5", ",")


@given(
    st.integers(-(10**14), 10**14),
    st.sampled_from([",.", " .", " ,", ".,", "'."]),
    st.sampled_from(["${}", "{} €", "EUR {}"]),
    st.sampled_from(["-{}", "({})"]),
)
def test_money_in_any_style_is_its_cents(cents, marks, currency, negative):
    text = currency.format(f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", marks)))
    assert to_number(negative.format(text) if cents < 0 else text) == cents / 100


@given(st.text("0123456789 ,.'-+()%$€e"), st.sampled_from([None, ".", ","]))
def test_a_refusal_never_holds_the_value(text, mark):
    try:
        assert isinstance(to_number(text, mark), float)
    except ValueError as error:
        assert str(error).startswith(("is ", "has "))
