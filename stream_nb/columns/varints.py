"""Whole numbers as Avro and Kafka's records write them: zigzag coded, seven bits to a byte."""

from functools import lru_cache


@lru_cache(maxsize=256)
def varint(number: int) -> bytes:
    rest, data = (number << 1) ^ (number >> 63), bytearray()
    while rest > 0x7F:
        data.append(rest & 0x7F | 0x80)
        rest >>= 7
    data.append(rest)
    return bytes(data)
