"""Damage that a checksum does not catch: well-formed MessagePack with a wrong value in it."""

import os

import msgspec

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))
_ODD = [None, True, 0, -1, 1, 2**31, 2**63 - 1, -(2**63), 2**64 - 1, 1e308, "", "x", b"", [], {}]


def mutated(data, chance):
    """Bytes that are themselves MessagePack are mutated inside."""
    return msgspec.msgpack.encode(_mutate(msgspec.msgpack.decode(data), chance))


def _mutate(value, chance):
    if not value or chance.random() < 0.1:
        return chance.choice(_ODD)
    if isinstance(value, dict | list):
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.15:
            del value[key]
        else:
            value[key] = _mutate(value[key], chance)
        return value
    if not isinstance(value, bytes):
        return chance.choice(_ODD)
    try:
        return mutated(value, chance)
    except msgspec.DecodeError, ValueError, TypeError:
        at = chance.randrange(len(value))
        changed = value[:at] + chance.randbytes(1) + value[at + 1 :]
        return chance.choice([changed, changed, value[:at], value * 2])
