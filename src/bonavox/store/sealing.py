"""AES-256-GCM sealing."""

import json
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bonavox.errors import StoreError

KEY_BYTES, _NONCE_BYTES = 32, 12
_SEAL_VERSION = b"\x01"


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def seal(key: bytes, content: bytes, *context: str) -> bytes:
    """The result opens only under the same key and context, so records cannot be swapped."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return _SEAL_VERSION + nonce + AESGCM(key).encrypt(nonce, content, _encode(context))


def unseal(key: bytes, sealed: bytes, *context: str) -> bytes:
    version, nonce, body = sealed[:1], sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
    try:
        if version == _SEAL_VERSION:
            return AESGCM(key).decrypt(nonce, body, _encode(context))
    except (InvalidTag, ValueError):
        pass
    raise StoreError(f"A sealed {context[0]} does not open: the store is damaged or was altered.")


def _encode(context: tuple[str, ...]) -> bytes:
    return _SEAL_VERSION + json.dumps(context).encode()
