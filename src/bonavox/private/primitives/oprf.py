"""An oblivious pseudorandom function: the base mode of RFC 9497, on the Ed25519 subgroup.

That group is none of the RFC's cipher suites, so this does not interoperate with them.
"""

import hashlib
import secrets
from collections.abc import Sequence

from bonavox.errors import InputError
from bonavox.private.conversation import Talk, receive, send
from bonavox.private.primitives import curve
from bonavox.private.wire import from_integers, pack, to_count

MAX_INPUTS = 2**14


def _output(value: bytes, point: curve.Point) -> bytes:
    return hashlib.sha256(pack("oprf output", value, point)).digest()


def evaluate(key: int, value: bytes) -> bytes:
    return _output(value, curve.times(key, curve.hash_to_point("oprf", value)))


def answer(key: int, inputs: int) -> Talk[None]:
    """Exactly that many, which caps what one conversation can ask."""
    yield from send("oprf size", from_integers([inputs], 4))
    (field,) = yield from receive("blinded", 1)
    yield from send(
        "evaluated", b"".join(curve.times(key, p) for p in curve.to_points(field, inputs))
    )


def ask(values: Sequence[bytes]) -> Talk[list[bytes]]:
    """Padded with random inputs, so that their number stays secret too."""
    size = to_count((yield from receive("oprf size", 1))[0], MAX_INPUTS)
    if len(values) > size:
        raise InputError(f"The other party answers at most {size} at a time, not {len(values)}.")
    filled = [*values, *(secrets.token_bytes(16) for _ in range(size - len(values)))]
    blinds = [curve.random_scalar() for _ in filled]
    blinded = (
        curve.times(b, curve.hash_to_point("oprf", v)) for b, v in zip(blinds, filled, strict=True)
    )
    yield from send("blinded", b"".join(blinded))
    points = curve.to_points((yield from receive("evaluated", 1))[0], size)
    return [
        _output(value, curve.times(pow(blind, -1, curve.ORDER), point))
        for value, blind, point in zip(values, blinds, points, strict=False)
    ]
