"""A column whose decimal mark is known is respelled, so that each cell can be read by itself."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_nb.columns import arrow

_POINT, _COMMA, _A, _Z = b".,az"
_GROUPED = r"^(\D*[^\d.,])?[1-9]\d{0,2}(,\d{3})+(\.\d+)?([^\d.,]\D*)?$"
_THREE_DECIMALS = r"^(\D*\d{1,3}\.\d{3})(\D*)$"


def with_point(column: arrow.Array, mark: str | None) -> arrow.Array:
    """`1.234,5` becomes `1234.5`. A point that groups no thousands becomes a comma: no number."""
    if not (mark and arrow.is_text(column.type)):
        return column
    data = arrow.text_bytes(column)
    if mark == ",":
        is_mark = (data == _POINT) | (data == _COMMA)
        is_mark[1:] &= (data[:-1] < _A) | (data[:-1] > _Z)  # not the point of "kr."
        data = np.where(is_mark, data ^ np.uint8(_POINT ^ _COMMA), data)
        buffers = [*column.buffers()[:2], pa.py_buffer(data)]
        column = pa.Array.from_buffers(column.type, len(column), buffers, offset=column.offset)
    if _COMMA in data:
        grouped = pc.match_substring_regex(column, _GROUPED)
        column = pc.if_else(grouped, pc.replace_substring(column, ",", ""), column)
    if data.max(initial=0) > 127:  # by itself, 1.234 € could be either
        longer = pc.replace_substring_regex(column, _THREE_DECIMALS, r"\10\2")
        column = pc.if_else(pc.string_is_ascii(column), column, longer)
    return column
