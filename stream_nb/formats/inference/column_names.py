"""What a column's English name says about it."""

import re

from stream_nb.model.kind_inference import named_like_an_id, words_of

TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch"}
EVENT_TIME_WORDS = {"at", "event", "observed", "occurred", "scored", "time", "timestamp", "ts"}

_CUSTOMER = "customer|cust|user|account|acct|member|subscriber|client|player"
_THING = "policy|order|invoice|contract|card|row|record|employee|patient|ticket|loan|case|serial"
_NUMBER = "id|uuid|key|no|nr|nbr|num|number|ref"
_PERSON = f"{_CUSTOMER}|contact|person|employee|patient|passenger|holder"
_NAME = re.compile(
    rf"({_PERSON})?((sur|last|first|full|given|family|middle|maiden|fore|nick|l|f)name)"
    rf"|({_PERSON})name"
)
_PHONE = re.compile(r"((tele|cell|mobile)?phone|mobile|tel|fax|msisdn)(no|nr|num|number|\d)?$")
_ADDRESS = re.compile(r"(address(line)?\d?|street|ssn|iban|passport(no|number)?)$")


def own_words(name: str) -> list[str]:
    """Of a nested field, without its parents."""
    return words_of(name.rpartition(".")[2])


def names_a_customer(name: str) -> bool:
    words = [word for word in words_of(name) if not re.fullmatch(_NUMBER, word)]
    return bool(words and re.fullmatch(f"({_CUSTOMER})({_NUMBER})?", words[-1]))


def names_an_id(name: str) -> bool:
    """`customer_id`, `CLIENTNUM` and `Order No` do, and `num_orders` does not."""
    joined = "".join(own_words(name))
    form = f"({_CUSTOMER})|({_CUSTOMER}|{_THING}|transaction)({_NUMBER})"
    return named_like_an_id(name) or bool(re.fullmatch(form, joined))


def names_a_moment(name: str) -> bool:
    """Whether a number under this name may be a time. `call_time` may also be a duration."""
    words = own_words(name)
    is_period = words in (["day"], ["month"], ["period"], ["dt"])
    return is_period or words[0] == "date" or bool(TIME_WORDS.intersection(words[-2:]))


def names_a_person(name: str) -> bool:
    return bool(_NAME.fullmatch("".join(own_words(name))))


def names_a_phone(name: str) -> bool:
    return bool(_PHONE.search("".join(own_words(name))))


def names_an_address(name: str) -> bool:
    """Or a number that a state or a bank gives a person."""
    return bool(_ADDRESS.search("".join(own_words(name))))
