"""Columns that say who a person is. A model would learn nothing from them, and would store them."""

import re
from collections import Counter

from stream_nb.formats.inference.column_names import (
    names_a_person,
    names_a_phone,
    names_an_address,
    own_words,
)
from stream_nb.model.kind_inference import MAX_CODES, is_varied, share

_EMAIL = re.compile(r"[^@\s]{1,64}@[\w-]+(\.[\w-]+)+")
_PHONE = re.compile(r"\+?[\d ().-]{7,25}( ?(x|ext\.?) ?\d+)?")
_PLAINLY_PHONE = re.compile(r"\+\d{1,3}[ -][\d ()-]{7,20}|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}")
_MOST = 0.8


def find_personal(name: str, values: Counter[str]) -> str | None:
    """What the column holds, if it is personal. `phone` may also be a flag, or a brand."""
    if share(values, _EMAIL.fullmatch) > _MOST:
        return "e-mail addresses"
    phone = _PHONE if names_a_phone(name) else _PLAINLY_PHONE
    if share(values, phone.fullmatch) > _MOST:
        return "phone numbers"
    is_name = names_a_person(name) or (own_words(name) == ["name"] and len(values) > MAX_CODES)
    if is_name and share(values, lambda value: any(map(str.isalpha, value))) > _MOST:
        return "names"
    if names_an_address(name) and is_varied(values) and share(values, lambda v: len(v) > 6) > _MOST:
        return "addresses or personal numbers"
    return None
