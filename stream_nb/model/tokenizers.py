r"""How a text is cut into words. The kernel does the cutting, by the tables and forms made here.

`sklearn` lowers the case, and takes each run of two or more characters that match `\w`. `unicode`
gives the same words for ASCII, and suits other scripts too. A stored vocabulary is of use only
with the tokenizer that made it, so neither may ever change: add another.
"""

import functools
import re
import sys
import unicodedata
from typing import Literal

import numpy as np

from stream_nb.model.kernel import tokens
from stream_nb.model.kernel.state import Array

Tokenizer = Literal["sklearn", "unicode"]

# Scripts that put no space between words, or in Korean none between a word and its endings.
_UNSPACED = [(0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF)]  # Thai and Lao, Burmese, Khmer
_KANA = (0x3040, 0x30FF)
_HAN = [(0x3005, 0x3007), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
_HANGUL = (0xAC00, 0xD7A3)
_EMOJI = (0x1F000, 0x1FAFF)  # whether this release of Python knows them or not
_FLAG_HALVES = (0x1F1E6, 0x1F1FF)

_IGNORED = re.compile(
    "[\u00ad\u034f\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufeff"  # hyphenation, joining, direction
    "\ufe00-\ufe0f\U000e0000-\U000e01ef\U0001f3fb-\U0001f3ff"  # variants of a glyph, skin tones
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670]"  # optional in Hebrew, Arabic
)
_PART = re.compile(r".{1,500}[^ ]{0,100}", re.DOTALL)


def normalised(text: str) -> str:
    """Without case, and in one form however it was composed. Turkish has four i's; all become i."""
    text = _composed(_composed(_IGNORED.sub("", text)).casefold())
    return text.replace("i\u0307", "i").replace("\u0131", "i")


def _composed(text: str) -> str:
    """In parts, since Python takes quadratic time over a run of combining marks."""
    if len(text) <= 500:
        return unicodedata.normalize("NFKC", text)
    return "".join([unicodedata.normalize("NFKC", part) for part in _PART.findall(text)])


@functools.cache
def character_types() -> Array:
    """For each code point: the bit `tokens.WORD` for `sklearn`, and its type for `unicode`."""
    is_word = np.strings.isalnum(np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1"))
    is_word[ord("_")] = True
    types = np.where(is_word, tokens.LETTER, tokens.OTHER).astype(np.uint8)
    for first, last in (*_UNSPACED, _KANA):
        types[first : last + 1][is_word[first : last + 1]] = tokens.UNSPACED
    for point, category in enumerate(map(unicodedata.category, map(chr, range(_EMOJI[0])))):
        if category[0] == "M":
            types[point] = tokens.MARK
        elif category == "So" and point != 0xFFFD:  # which stands for lost bytes
            types[point] = tokens.SYMBOL
    for kind, ranges in (
        (tokens.SYLLABLE, [*_HAN, _HANGUL]),
        (tokens.SYMBOL, [_EMOJI]),
        (tokens.FLAG_HALF, [_FLAG_HALVES]),
    ):
        for first, last in ranges:
            types[first : last + 1] = kind
    types[is_word] |= tokens.WORD
    return types


def is_unspaced(text: str) -> bool:
    """Whether it is mostly in a script whose words cannot be counted by its spaces."""
    points = np.array([text]).view(np.uint32)
    types = character_types()[points] & tokens.TYPE
    return bool(np.isin(types, (tokens.UNSPACED, tokens.SYLLABLE)).mean() > 0.5)
