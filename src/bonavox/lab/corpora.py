"""Corpus manifests, and the speech of their files held ready for training."""

import csv
import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonavox.arrays import Floats
from bonavox.audio import Recording, find_speech
from bonavox.errors import AudioError
from bonavox.tables import read_lines

_log = logging.getLogger(__name__)
# Speech is at a standard level, so this leaves room for peaks 30 dB above it.
_CACHE_SCALE = 16384


@dataclass(frozen=True)
class Clip:
    path: str
    speaker: str
    """Unique across corpora."""
    session: str
    genuine: bool
    system: str
    source: str
    """The repository that published it."""
    text: str

    @property
    def corpus(self) -> str:
        return self.path.split("/")[0]


def read_manifest(manifest: Path) -> list[Clip]:
    rows = csv.DictReader(read_lines(manifest), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [
        Clip(
            row["path"],
            f"{row['path'].split('/')[0]}/{row['speaker']}",
            row["session"],
            row["label"] == "bonafide",
            row["system"],
            row["repository"],
            row["text"],
        )
        for row in rows
    ]


class SpeechCache:
    """The speech of each clip, decoded once and mapped from disk."""

    def __init__(self, clips: Sequence[Clip], root: Path, work: Path) -> None:
        self.clips = list(clips)
        paths = "\n".join(clip.path for clip in clips)
        self.digest = hashlib.sha256(paths.encode()).hexdigest()[:16]
        samples_file = work / f"speech-{self.digest}.int16"
        index_file = samples_file.with_suffix(".npy")
        if not index_file.exists():
            work.mkdir(parents=True, exist_ok=True)
            np.save(index_file, _write(samples_file, (root / clip.path for clip in clips)))
        self._bounds = np.load(index_file)
        self._samples = np.memmap(samples_file, np.int16, "r")
        self.lengths = np.diff(self._bounds)

    def __getitem__(self, index: int) -> Floats:
        return self.crop(index, 0, int(self.lengths[index]))

    def by_speaker(self) -> list[list[int]]:
        """For each speaker, the clips that hold speech."""
        groups: dict[str, list[int]] = {}
        for index in np.flatnonzero(self.lengths).tolist():
            groups.setdefault(self.clips[index].speaker, []).append(index)
        return list(groups.values())

    def crop(self, index: int, start: int, length: int) -> Floats:
        first = self._bounds[index] + start
        stored = self._samples[first : min(first + length, self._bounds[index + 1])]
        return np.array(stored, np.float32) / _CACHE_SCALE

    def draw(self, indices: Sequence[int], length: int, rng: np.random.Generator) -> Floats:
        """Exactly `length` samples from a random one of these clips, filled up from the others."""
        pieces = []
        while length > 0:
            index = indices[int(rng.integers(len(indices)))]
            start = int(rng.integers(max(1, self.lengths[index] - length + 1)))
            pieces.append(self.crop(index, start, length))
            length -= len(pieces[-1])
        return np.concatenate(pieces)


def _write(target: Path, paths: Iterable[Path]) -> list[int]:
    bounds = [0]
    with target.open("wb") as file:
        for path in paths:
            try:
                speech = find_speech(Recording.load(path).mono()).samples
            except AudioError as error:
                _log.warning("%s", error)
                speech = np.zeros(0, np.float32)
            file.write((speech * _CACHE_SCALE).round().clip(-32768, 32767).astype("<i2").tobytes())
            bounds.append(bounds[-1] + len(speech))
    return bounds
