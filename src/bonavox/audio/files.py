"""Find the recordings in a folder."""

from pathlib import Path

_SUFFIXES = "aac aif aiff amr au caf flac m4a mka mp3 mp4 oga ogg opus sph wav webm wma wv".split()


def audio_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower()[1:] in _SUFFIXES)
    return sorted(path for path in found if not path.name.startswith(".") and not path.is_dir())
