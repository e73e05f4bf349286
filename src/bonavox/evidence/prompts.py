"""Find where a call plays a known prompt, such as a greeting, so that it is not taken for a caller.

Pairs of spectral peaks vote for the places where a prompt may lie. There the spectra themselves are
compared, so that neither the rest of an interrupted prompt nor a voice on top of one is skipped.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers
from bonavox.audio import SAMPLE_RATE, Audio, Recording
from bonavox.audio.decoding import as_list, describe
from bonavox.audio.silero import CHUNK_SAMPLES
from bonavox.errors import AudioError, InputError
from bonavox.features.fingerprint import Fingerprint, pair_hashes
from bonavox.features.framing import even_parts
from bonavox.features.spectra import stft

MAX_PROMPT_SECONDS = 3600
_FRAME_SAMPLES, _WINDOW_SAMPLES = 128, 1024
_TELEPHONE_BINS = slice(20, 212)
_BLOCK_CHUNKS, _MARGIN_CHUNKS = 160, 48
_PLACES, _MIN_VOTES = 8, 20
_COMPARED_CHUNKS, _MIN_LIKENESS = 9, 0.9
# A hiss or a breath has too little in the telephone band to be recognised alone.
_BRIDGED_CHUNKS = 8
# Codecs move a prompt's spectrum by less than this factor. What rises above that is another sound.
_TOLERATED_GAIN, _MAX_FOREIGN_SHARE, _BANDS = 1.5, 0.04, 8


class KnownPrompts:
    """Recordings that a telephone system plays, held ready for search in many calls."""

    def __init__(self, audio: Audio | Iterable[Audio]) -> None:
        gap, parts, total = np.zeros(SAMPLE_RATE, np.float32), [], 0.0
        for source in as_list(audio):
            recording = Recording.load(source, max_seconds=MAX_PROMPT_SECONDS)
            if (total := total + recording.seconds) > MAX_PROMPT_SECONDS:
                raise InputError("The prompts are longer than the limit of 60 minutes in all.")
            if not (samples := recording.mono()).any():
                raise AudioError(f"Cannot skip {describe(source)}: it is silent.")
            parts += [gap, samples / samples.std()]
        self._samples = np.concatenate([*parts, gap])
        hashes, frames = pair_hashes(Fingerprint.of(self._samples, SAMPLE_RATE).peaks)
        order = np.argsort(hashes)
        self._hashes, self._frames = hashes[order], frames[order]

    def played_in(self, samples: Floats) -> Flags:
        """Flag each chunk of 16 kHz samples that holds a prompt and nothing else."""
        count = len(samples) // CHUNK_SAMPLES
        played = np.zeros(count, bool)
        if count < _COMPARED_CHUNKS:
            return played
        for block in even_parts(count, _BLOCK_CHUNKS):
            first = max(0, block.start - _MARGIN_CHUNKS)
            stop = min(count, block.stop + _MARGIN_CHUNKS)
            heard = samples[first * CHUNK_SAMPLES : stop * CHUNK_SAMPLES]
            for start in self._likely_starts(heard):
                known = self._samples.take(np.arange(start, start + len(heard)), mode="clip")
                played[first:stop] |= _only_known(_spectra(heard), _spectra(known))
        return played

    def _likely_starts(self, heard: Floats) -> Iterator[int]:
        """The samples of the prompts at which what is heard may begin."""
        hashes, frames = pair_hashes(Fingerprint.of(heard, SAMPLE_RATE).peaks)
        firsts, stops = (np.searchsorted(self._hashes, hashes, side) for side in ("left", "right"))
        counts = stops - firsts
        matches = np.arange(counts.sum()) + np.repeat(stops - counts.cumsum(), counts)
        offsets: Integers = np.sort(self._frames[matches] - np.repeat(frames, counts))
        # A prompt seldom starts on a frame, so its votes fall on two neighbouring ones.
        ends = np.searchsorted(offsets, offsets + 1, "right")
        votes = ends - np.arange(len(offsets))
        for _ in range(_PLACES):
            if votes.max(initial=0) < _MIN_VOTES:
                return
            best = int(votes.argmax())
            yield round(offsets[best : ends[best]].mean() * _FRAME_SAMPLES)
            votes[np.abs(offsets - offsets[best]) <= 3] = 0


def _only_known(heard: Floats, known: Floats) -> Flags:
    """Flag each chunk that is like the known sound, and has no other. Both are [chunks, bins]."""
    window = np.ones(_COMPARED_CHUNKS)
    product, first, second = (
        np.convolve(np.vecdot(a, b), window, "valid")
        for a, b in ((heard, known), (heard, heard), (known, known))
    )
    alike: Flags = np.convolve(product > _MIN_LIKENESS * np.sqrt(first * second), window) > 0
    if not alike.any():
        return alike
    # A line colours the prompt, so each band has its own gain.
    one, other = (side.reshape(len(side), _BANDS, -1) for side in (heard, known))
    gains = (one * other)[alike].sum(axis=(0, 2)) / (other**2 + 1e-12)[alike].sum(axis=(0, 2))
    excess = ((one - _TOLERATED_GAIN * gains[:, None] * other).clip(min=0) ** 2).sum(axis=(1, 2))
    usual = np.vecdot(heard, heard)[alike].mean()
    foreign = np.convolve(excess, np.ones(5) / 5, "same") > _MAX_FOREIGN_SHARE * usual
    alone: Flags = _bridged(alike) & ~foreign
    return alone


def _spectra(samples: Floats) -> Floats:
    """[chunks, bins] magnitudes, each around the middle of its chunk."""
    padded = np.pad(samples, (_WINDOW_SAMPLES - CHUNK_SAMPLES) // 2)
    return np.abs(stft(padded, length=_WINDOW_SAMPLES, hop=CHUNK_SAMPLES)[:, _TELEPHONE_BINS])


def _bridged(played: Flags) -> Flags:
    edges = np.flatnonzero(np.diff(played, prepend=False, append=False))
    for start, stop in edges[1:-1].reshape(-1, 2):
        played[start:stop] = stop - start <= _BRIDGED_CHUNKS
    return played
