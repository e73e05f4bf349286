"""Find the recordings in a folder."""

from collections.abc import Iterable
from pathlib import Path

from bonavox.errors import InputError

_SUFFIXES = [
    "aac",
    "aif",
    "aiff",
    "amr",
    "au",
    "caf",
    "flac",
    "m4a",
    "mka",
    "mp3",
    "mp4",
    "oga",
    "ogg",
    "opus",
    "sph",
    "wav",
    "webm",
    "wma",
    "wv",
]


def audio_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower()[1:] in _SUFFIXES)
    return sorted(path for path in found if not path.name.startswith(".") and not path.is_dir())


def expand_folders(paths: Iterable[Path]) -> list[Path]:
    """Each folder stands for the recordings in it, at any depth."""
    files = []
    for path in paths:
        if not (found := audio_files(path) if path.is_dir() else [path]):
            raise InputError(f"There is no recording in {path}.")
        files += found
    return files
