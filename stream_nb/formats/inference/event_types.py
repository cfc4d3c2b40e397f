"""What the types of a log's events stand for, judged by their names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from stream_nb.columns.values import fold
from stream_nb.errors import ConfigError
from stream_nb.formats.files.table import listed
from stream_nb.model.kind_inference import words_of

# A type is matched without these words, so `account_closed` is churn and `order_cancelled` is not.
_FILLER = re.compile(
    "subscription|sub|account|membership|plan|contract|service|customer|user|confirm(ed|ation)|event"
)
_CHURN = re.compile(r"cancel(l?ed|l?ation)?|churn(ed)?|terminat(e|ed|ion)|deactivat(e|ed|ion)")
_MAYBE_CHURN = re.compile(r"unsubscribed?|closed?|closure|deleted?|ended")
_RESUME = re.compile(r"re(subscri|activat|join|open|start|sum|instat)(b?ed?|ption|ion)?")
_START = re.compile(r"subscribed?|sign(ed)?up")
_CONTACT = re.compile(r"contact(ed)?|campaign|outreach|retention|winback|offer(ed)?|promo(tion)?")
_OUTBOUND = re.compile(r"(e?mail|sms|push|notification|newsletter|coupon|discount)(sent|delivered)")
_INBOUND = {"support", "us", "form", "ticket", "page"}
_PROFILE = re.compile(r"profile|sign(ed)?up|regist|subscri(be|ption)|plan|(up|down)grade")


@dataclass(slots=True)
class EventTypes:
    """Names are folded, as a filter compares them."""

    field: str | None
    activity: dict[str, int]  # what features are made from, commonest first
    churn: list[str]
    resume: list[str]
    contact: list[str]
    labels: list[str]  # the types of rows that carry a label

    @property
    def excluded(self) -> list[str]:
        return list(dict.fromkeys(self.churn + self.labels + self.contact))


def sort_types(
    field: str | None, counts: Counter[str], labels: Collection[str], named: Sequence[str]
) -> EventTypes:
    """`named` are the types that the user calls churn."""
    names = sorted({*counts, *labels}, key=lambda name: (-counts[name], name))
    if absent := [name for name in named if fold(name) not in names]:
        if not field:
            raise ConfigError("--churn needs a column of event types; name it with --type")
        raise ConfigError(f"no event has the {field} {absent[0]}.\nThere are {listed(names, 100)}")
    churn = list(dict.fromkeys(map(fold, named))) or _matching(_CHURN, names)
    churn = churn or [
        name
        for name in _matching(_MAYBE_CHURN, names)
        if name.startswith("unsub") or any(map(_FILLER.fullmatch, words_of(name)))
    ]
    others = [name for name in names if name not in churn and name not in labels]
    contact = list(filter(_is_contact, others))
    resume = _matching(_RESUME, others) or _matching(_START, others)
    activity = {name: counts[name] for name in others if name not in contact}
    return EventTypes(field, activity, churn, resume, contact, sorted(labels))


def describes_customer(name: str) -> bool:
    """Whether such an event states facts, such as an age, where others state amounts."""
    return bool(_PROFILE.search("".join(words_of(name)))) and not re.search("pay|paid|renew", name)


def names_churn(field: str) -> bool:
    return any(map(_CHURN.fullmatch, words_of(field)))


def _matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    """Folding has joined the words of `SubscriptionCancelled`, so fillers go wherever they are."""
    whole = re.compile(f"({_FILLER.pattern})*({pattern.pattern})({_FILLER.pattern})*")
    return [name for name in names if whole.fullmatch("".join(words_of(name)))]


def _is_contact(name: str) -> bool:
    words = words_of(name)
    is_named = any(map(_CONTACT.match, words)) or _OUTBOUND.search("".join(words))
    return bool(is_named) and not _INBOUND.intersection(words)
