"""Numbers as people write them: `$1,234.50`, `1 234,5 €`, `12%` and `(300)`."""

import re
from typing import NamedTuple

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[£¤¥฿\u20a0-\u20c0￥円元]|kr\.?|zł|Kč|Ft|Rs\.?|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD"
    r"|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|ZAR|KRW|SGD|HKD|AED)"
)
_UNIT = re.compile(rf"{_CURRENCY}|%")
_SIGNED = re.compile(r"\+?(?P<plus>[\d.,].*(?<!-))|- ?(?P<a>.+)|(?P<b>.+?) ?-|\( ?(?P<c>.+?) ?\)")
_SAME = str.maketrans("\u2212\u2013\u2019\uff05", "--'%")
# By decimal mark. Digits are grouped in threes, or in India in twos before the last three.
_FORMS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, '])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. '])\d{3}(\2\d{3})*)(,\d+)?"),
}
_WITH_A_POINT = {"$", "US$", "£", "¥", "￥", "円", "元", "₹", "₩", "USD", "GBP", "JPY", "INR"}
_MAX_LENGTH = 100


class Amount(NamedTuple):
    readings: dict[str, float]  # by the decimal marks that fit it
    unit: str  # a currency, a percent sign, or nothing


def parse_amount(text: str) -> Amount | None:
    """None if it is no number with either decimal mark. A percentage is in hundredths."""
    if len(text) > _MAX_LENGTH:
        return None
    text, unit = " ".join(text.translate(_SAME).split()), ""
    if found := _UNIT.search(text):
        before, unit, after = text[: found.start()].strip(), found[0], text[found.end() :].strip()
        if before.strip("+-( ") and after.strip("-) "):
            return None
        text = before + after
        if text == "-" and unit != "%":  # a spreadsheet's accounting format writes zero so
            text = "0"
    if not (signed := _SIGNED.fullmatch(text)):
        return None
    digits, sign = signed[signed.lastgroup or 0], "" if signed["plus"] else "-"
    readings = {
        mark: float(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + _power(unit))
        for mark, form in _FORMS.items()
        if form.fullmatch(digits)
    }
    return Amount(readings, unit) if readings else None


def read_amount(text: str, mark: str | None = None) -> float:
    """`mark` is the decimal mark, if the value's column has shown it.

    Without it, a bare 12,5 is refused, since the 1.234 beside it would be misread.
    """
    if not (amount := parse_amount(text)):
        raise ValueError("is text, not a number")
    readings, unit = amount
    if mark:
        if mark not in readings:
            raise ValueError("has another decimal mark than the rest of its column")
        return readings[mark]
    if len(set(readings.values())) > 1:
        if unit in _WITH_A_POINT:
            return readings["."]
        if unit == "%":
            return readings["," if "," in text else "."]
        raise ValueError("is ambiguous: its comma or point may mark decimals or thousands")
    if "." not in readings and not unit and len(text.split()) == 1:
        raise ValueError("has a decimal comma; write a point")
    return next(iter(readings.values()))


def _power(unit: str) -> str:
    return "e-2" if unit == "%" else ""
