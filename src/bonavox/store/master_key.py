"""The master key's file, and the one beside it that takes over in a rotation."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from bonavox.errors import StoreError
from bonavox.store.sealing import KEY_BYTES, new_key, seal, unseal

_CHECK = "master key check"


def key_check(key: bytes, tenant: str) -> bytes:
    """Kept in the store, so that a wrong key is known before it seals anything."""
    return seal(key, b"", _CHECK, tenant)


class MasterKeyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._next = path.with_name(f"{path.name}.next")

    def first(self) -> bytes:
        return _read_or_create(self.path)

    def next(self) -> bytes:
        """It is on disk before the store depends on it."""
        return _read_or_create(self._next)

    def matching(self, check: bytes, tenant: str) -> bytes:
        """The store's key. If that is the next one, the rotation is finished here."""
        # In this order, another process may rename the file at any moment.
        with suppress(StoreError, FileNotFoundError):
            key = _read(self._next)
            unseal(key, check, _CHECK, tenant)
            # A key that is mounted read-only stays under its name.
            with suppress(OSError):
                self._next.replace(self.path)
            return key
        key = _read(self.path)
        try:
            unseal(key, check, _CHECK, tenant)
        except StoreError:
            raise StoreError(f"{self.path} is not this store's master key.") from None
        return key


def _read_or_create(path: Path) -> bytes:
    """A new key appears whole, and for its owner alone."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".master-") as draft:
            draft.write(new_key().hex() + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
        if os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    return _read(path)


def _read(path: Path) -> bytes:
    if not path.exists():
        raise StoreError(
            f"The master key {path} is missing, and the store cannot be opened without it. "
            "Restore it, or point BONAVOX_MASTER_KEY_FILE at it."
        )
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise StoreError(f"Other users can reach the master key {path}. Run `chmod 600` on it.")
    try:
        key = bytes.fromhex(path.read_text("utf-8-sig"))
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise StoreError(f"The master key {path} must hold {2 * KEY_BYTES} hexadecimal digits.")
    return key
