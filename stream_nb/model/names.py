"""When two spellings mean the same class or category."""

import re
import unicodedata

Scalar = str | int | float | bool

MAX_CLASS_LENGTH = 128
TRUE, FALSE = "true", "false"
FLAGS = {TRUE: TRUE, "yes": TRUE, "1": TRUE, FALSE: FALSE, "no": FALSE, "0": FALSE}

_WHOLE = re.compile(r"-?\d+\.0+")  # other zeros stay: version "1.10" is not "1.1"


def spell(value: Scalar) -> str:
    """Write a JSON scalar as text, keeping its case: `1.0` and `"1.0"` both give `1`."""
    if isinstance(value, bool):
        return TRUE if value else FALSE
    text = str(value).strip()
    if text.endswith("0") and _WHOLE.fullmatch(text):
        return text.partition(".")[0]
    return text


def fold(value: Scalar) -> str:
    """The form in which names are compared: no case, outer spaces or JSON type."""
    return unicodedata.normalize("NFC", spell(value).casefold())
