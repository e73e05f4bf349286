"""Fingerprint a recording by its spectral peaks (Wang 2003). `copies` compares fingerprints."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bonavox._common.arrays import Floats, Integers
from bonavox.features.framing import mono
from bonavox.features.spectra import stft

# Stored fingerprints depend on these values: to change one is to change the store's format.
_WINDOW_MS, _HOP_MS = 64, 8
LOWEST_BIN, BINS = 12, 220  # 190 Hz to 3.6 kHz, which telephones and small loudspeakers pass
_TIME_REACH, _BIN_REACH = 5, 4
_BLOCK_FRAMES = 4096

_PAIRS_PER_PEAK = 10
_LONGEST_PAUSE_FRAMES = 500


@dataclass(frozen=True)
class Fingerprint:
    peaks: Integers = field(repr=False)
    """Sorted; each is 256 times its frame, plus its frequency bin."""

    @classmethod
    def of(cls, samples: Floats, sample_rate: int) -> Self:
        length, hop = (sample_rate * ms // 1000 for ms in (_WINDOW_MS, _HOP_MS))
        found = [np.zeros(0, np.int64)]
        for first in range(0, (len(samples) - length) // hop + 1, _BLOCK_FRAMES):
            block = samples[first * hop : (first + _BLOCK_FRAMES - 1) * hop + length]
            magnitude = np.abs(stft(block, length=length, hop=hop))
            frame, band = _peaks(magnitude[:, LOWEST_BIN : LOWEST_BIN + BINS])
            found.append((frame + first) * 256 + band)
        return cls(np.concatenate(found))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(np.frombuffer(content, "<i4"))

    def within(self, chunks: Integers, chunk_ms: int) -> Self:
        """Keep only the peaks that lie in these chunks of the recording."""
        centres_ms = (self.peaks >> 8) * _HOP_MS + _WINDOW_MS // 2
        return type(self)(self.peaks[np.isin(centres_ms // chunk_ms, chunks)])

    def spread(self, chunks: Integers, chunk_ms: int) -> Self:
        """From speech without its pauses to the time line on which it had these chunks."""
        places = ((self.peaks >> 8) * _HOP_MS + _WINDOW_MS // 2) // chunk_ms
        return type(self)(self.peaks + ((chunks[places] - places) * chunk_ms // _HOP_MS << 8))

    @classmethod
    def joined(cls, parts: Sequence["Fingerprint"]) -> Self:
        """Join parts of one time line, in order. Long pauses shrink, to keep searches quick."""
        peaks = np.concatenate([part.peaks for part in parts])
        surplus = (np.diff(peaks >> 8, prepend=0) - _LONGEST_PAUSE_FRAMES).clip(min=0)
        return cls(peaks - (surplus.cumsum() << 8))

    @property
    def digest(self) -> int:
        return hash(self.to_bytes())

    def to_bytes(self) -> bytes:
        return self.peaks.astype("<u4").tobytes()


def frame_seconds(frames: Floats) -> Floats:
    """Convert frame numbers to the time of each frame's middle."""
    return (frames * _HOP_MS + _WINDOW_MS / 2) / 1000


def peak_pairs(samples: Floats, sample_rate: int) -> Floats:
    """Pair up the peaks, as [pairs, 3]: the bins of both and the frames between them."""
    hashes, _ = pair_hashes(Fingerprint.of(mono(samples), sample_rate).peaks)
    return np.column_stack([hashes >> 14, hashes >> 6 & 255, (hashes & 63) - 1]).astype(np.float32)


def _peaks(magnitude: Floats) -> tuple[Integers, ...]:
    highest = _running_maximum(_running_maximum(magnitude, _TIME_REACH).T, _BIN_REACH).T
    audible = magnitude > 0.03 * np.sqrt(np.mean(magnitude**2))
    return np.nonzero((magnitude == highest) & audible)


def _running_maximum(values: Floats, reach: int) -> Floats:
    highest = values.copy()
    for step in range(1, reach + 1):
        np.maximum(highest[step:], values[:-step], out=highest[step:])
        np.maximum(highest[:-step], values[step:], out=highest[:-step])
    return highest


def pair_hashes(peaks: Integers) -> tuple[Integers, Integers]:
    """Hash each pair's two bins and gap into 22 bits, and give its first frame too."""
    count = max(0, len(peaks) - _PAIRS_PER_PEAK)
    anchors = peaks[:count, None]
    partners = peaks[np.arange(count)[:, None] + np.arange(1, _PAIRS_PER_PEAK + 1)]
    gaps = np.minimum((partners >> 8) - (anchors >> 8), 61) + 1
    hashes = (anchors & 255) << 14 | (partners & 255) << 6 | gaps
    return hashes.ravel(), np.repeat(peaks[:count] >> 8, _PAIRS_PER_PEAK)
