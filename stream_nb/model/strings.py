"""The texts and categories of some rows, as the bytes that the kernel reads."""

import numpy as np

from stream_nb.columns.rows import Bytes, Ints, Mask, Rows
from stream_nb.model.tokenizers import Tokenizer, normalised


def encoded(rows: Rows, tokenizers: list[Tokenizer]) -> tuple[Bytes, Ints, Mask]:
    """`utf8`, `ends` and `segmented` of `Inputs`. There is a tokenizer for each column of texts."""
    texts = rows.texts.ravel().tolist()
    strings, segmented = texts + rows.values, np.zeros(len(texts), np.bool_)
    if all(map(str.isascii, strings)):
        data = ("".join(texts).lower() + "".join(rows.values)).encode()
    else:
        are_unicode = [tokenizer == "unicode" for tokenizer in tokenizers] * len(rows)
        for at, (text, is_unicode) in enumerate(zip(texts, are_unicode, strict=True)):
            if is_unicode and not text.isascii():
                strings[at], segmented[at] = normalised(text), True
            else:
                strings[at] = text.lower()
        strings = [string.encode(errors="surrogatepass") for string in strings]
        data = b"".join(strings)
    ends = np.zeros(len(strings) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)), out=ends[1:])
    return np.frombuffer(data, np.uint8), ends, segmented
