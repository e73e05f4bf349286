"""All that passes between parties: a version, a kind, and fields of bytes."""

import hashlib
from collections.abc import Iterable
from typing import SupportsInt

from bonavox.errors import ProtocolError

VERSION = 1
MAX_MESSAGE_BYTES = 2**28
_HEAD = b"BVX" + bytes([VERSION])
_MAX_FIELDS = 2**16


def pack(kind: str, *fields: bytes) -> bytes:
    message = _HEAD + b"".join(len(f).to_bytes(4, "big") + f for f in (kind.encode(), *fields))
    if len(message) > MAX_MESSAGE_BYTES:
        raise ProtocolError(f"A message would be larger than {MAX_MESSAGE_BYTES // 2**20} MiB.")
    return message


def unpack(
    message: bytes, kind: str, count: int | None = None, most: int = MAX_MESSAGE_BYTES
) -> list[bytes]:
    if len(message) > most or not message.startswith(_HEAD):
        raise ProtocolError(f"A message is too large, or not of protocol version {VERSION}.")
    fields: list[bytes] = []
    at = len(_HEAD)
    while at < len(message) and len(fields) <= _MAX_FIELDS:
        start = at + 4
        at = start + int.from_bytes(message[at:start], "big")
        fields.append(message[start:at])
    if at != len(message) or fields[:1] != [kind.encode()] or count not in (None, len(fields) - 1):
        raise ProtocolError(f"A message is damaged, or is not the expected `{kind}`.")
    return fields[1:]


def split(field: bytes, width: int, count: int | None = None) -> list[bytes]:
    if len(field) % width or count not in (None, len(field) // width):
        raise ProtocolError("A field of a message has the wrong length.")
    return [field[at : at + width] for at in range(0, len(field), width)]


def from_integers(values: Iterable[SupportsInt], width: int) -> bytes:
    return b"".join(int(value).to_bytes(width, "little") for value in values)


def to_integers(field: bytes, width: int, count: int | None, below: SupportsInt) -> list[int]:
    values = [int.from_bytes(piece, "little") for piece in split(field, width, count)]
    if max(values, default=0) >= int(below):
        raise ProtocolError("A number in a message is out of range.")
    return values


def to_count(field: bytes, most: int) -> int:
    return to_integers(field, 4, 1, most + 1)[0]


def to_text(field: bytes) -> str:
    return field.decode(errors="replace")


class Transcript:
    """Fiat-Shamir: each challenge depends on everything absorbed before it."""

    def __init__(self, kind: str, *fields: bytes) -> None:
        self._hash = hashlib.shake_256(pack(kind, *fields))

    def absorb(self, *fields: bytes) -> None:
        self._hash.update(pack("", *fields))

    def draw(self, size: int) -> bytes:
        self._hash.update(pack("draw"))
        return self._hash.digest(size)

    def integers(self, count: int, width: int = 16) -> list[int]:
        return to_integers(self.draw(count * width), width, count, 256**width)
