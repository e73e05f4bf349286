"""Find a front end or back end by its name, or as `module:name` or `file.py:name`."""

import hashlib
import importlib
import inspect
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from bonavox.errors import InputError


@cache
def _load_file(path: Path, _content: bytes) -> dict[str, Any]:
    return runpy.run_path(str(path))


def resolve(name: str, built_in: dict[str, str], folder: Path, kind: str) -> tuple[Any, str]:
    """The object, and a mark that changes when a user's code for it does."""
    place, _, attribute = built_in.get(name.lower(), name).rpartition(":")
    if not place:
        raise InputError(
            f"The {kind} {name!r} is none of {', '.join(built_in)}, nor `file.py:name`."
        )
    try:
        if place.endswith(".py"):
            content = (folder / place).read_bytes()
            found = _load_file(folder / place, content)[attribute]
        else:
            module = importlib.import_module(place)
            found = getattr(module, attribute)
            content = b"" if name.lower() in built_in else inspect.getsource(module).encode()
    except (OSError, ImportError, AttributeError, KeyError) as error:
        raise InputError(f"Cannot load the {kind} {name!r}: {error!r}.") from None
    return found, hashlib.sha256(content).hexdigest()
