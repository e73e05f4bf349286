"""Find the speech in a live stream of raw samples, hearing each sample once."""

from enum import StrEnum
from functools import cache

import numpy as np
import soxr

from bonavox._common.arrays import Floats, Seconds
from bonavox.audio.decoding import SAMPLE_RATE
from bonavox.audio.silero import CHUNK_SAMPLES, SpeechDetector
from bonavox.audio.speech import SILENT_POWER, Speech, detector_gain, spoken_chunks
from bonavox.errors import AudioError

MIN_LIVE_RATE, MAX_LIVE_RATE = 8000, 96_000
_CHUNK_SECONDS = CHUNK_SAMPLES / SAMPLE_RATE
# The last 20 s set the level. Whether a chunk is speech shows only a few chunks later.
_REMEMBERED_CHUNKS, _UNDECIDED_CHUNKS = 625, 8
# The detector half takes singing for speech, and over a long hold that would add up to a voice.
# So a chunk also needs a few close to it that are surely speech.
_SURE_PROBABILITY, _MIN_SURE_CHUNKS, _SURE_REACH_CHUNKS = 0.95, 3, 24


class Encoding(StrEnum):
    PCM = "pcm_s16le"
    MU_LAW = "mulaw"
    A_LAW = "alaw"

    @property
    def sample_bytes(self) -> int:
        return 2 if self is Encoding.PCM else 1

    @property
    def usual_rate(self) -> int:
        return 16_000 if self is Encoding.PCM else 8000

    @property
    def silence(self) -> bytes:
        """One sample of it."""
        return {Encoding.PCM: b"\0\0", Encoding.MU_LAW: b"\xff", Encoding.A_LAW: b"\xd5"}[self]


@cache
def _g711_table(encoding: Encoding) -> Floats:
    """Each byte, with some bits inverted, holds a sign, three bits of exponent and four of size."""
    codes = np.arange(256) ^ (0xFF if encoding is Encoding.MU_LAW else 0xD5)
    size, exponent = codes & 0x0F, codes >> 4 & 7
    if encoding is Encoding.MU_LAW:
        levels = ((size << 3) + 0x84 << exponent) - 0x84
    else:
        levels = np.where(exponent, (size << 4) + 0x108 << exponent >> 1, (size << 4) + 8)
    table: Floats = (np.where(codes & 0x80, -levels, levels) / 32768).astype(np.float32)
    return table


class LiveAudio:
    """Turns raw mono samples into 16 kHz samples, a second at a time."""

    def __init__(self, encoding: Encoding | str, sample_rate: int | None = None) -> None:
        known = encoding in list(Encoding)
        if not known or not (sample_rate is None or MIN_LIVE_RATE <= sample_rate <= MAX_LIVE_RATE):
            raise AudioError(
                f"A call is mono {' or '.join(Encoding)}, at {MIN_LIVE_RATE} to {MAX_LIVE_RATE} Hz."
            )
        self.encoding = Encoding(encoding)
        self.sample_rate = sample_rate or self.encoding.usual_rate
        self._waiting = bytearray()
        self._resampler = soxr.ResampleStream(self.sample_rate, SAMPLE_RATE, 1)
        self.seconds: Seconds = 0.0
        """Taken so far."""

    @property
    def bytes_per_second(self) -> int:
        return self.sample_rate * self.encoding.sample_bytes

    def add(self, chunk: bytes) -> None:
        self._waiting += chunk

    def take_second(self) -> Floats | None:
        """Take the next whole second, so that it does not matter how the stream was cut."""
        if len(self._waiting) < self.bytes_per_second:
            return None
        return self._take(self.sample_rate, last=False)

    def take_rest(self) -> Floats:
        return self._take(len(self._waiting) // self.encoding.sample_bytes, last=True)

    def _take(self, count: int, *, last: bool) -> Floats:
        content = self._waiting[: count * self.encoding.sample_bytes]
        del self._waiting[: len(content)]
        self.seconds += count / self.sample_rate
        decoded: Floats
        if self.encoding is Encoding.PCM:
            decoded = np.frombuffer(content, "<i2").astype(np.float32) / 32768
        else:
            decoded = _g711_table(self.encoding)[np.frombuffer(content, np.uint8)]
        samples: Floats = self._resampler.resample_chunk(decoded, last=last)
        return samples


class LiveSpeech:
    """Collects the speech of a stream of 16 kHz samples, and holds nothing else for long."""

    def __init__(self) -> None:
        self._detector = SpeechDetector()
        self._undecided = np.zeros(0, np.float32)
        self._decided_chunks = 0
        self._powers = self._probabilities = np.zeros(0, np.float32)
        self._spoken, self._numbers = np.zeros((0, CHUNK_SAMPLES), np.float32), np.zeros(0, int)
        self.seconds: Seconds = 0.0
        """All the speech that was found."""

    @property
    def waiting_chunks(self) -> int:
        return len(self._numbers)

    def add(self, samples: Floats, *, last: bool = False) -> None:
        detected = len(self._undecided) // CHUNK_SAMPLES
        held = np.concatenate([self._undecided, samples])
        count = len(held) // CHUNK_SAMPLES
        if count == 0:
            self._undecided = held
            return
        chunks = held[: count * CHUNK_SAMPLES].reshape(count, CHUNK_SAMPLES)
        self._detect(chunks[detected:])
        spoken = spoken_chunks(self._probabilities) & (self._powers > SILENT_POWER)
        sure = np.convolve(self._probabilities > _SURE_PROBABILITY, np.ones(_SURE_REACH_CHUNKS))
        spoken &= sure[_UNDECIDED_CHUNKS:][: len(spoken)] >= _MIN_SURE_CHUNKS
        decided = count if last else max(0, count - _UNDECIDED_CHUNKS)
        kept = np.flatnonzero(spoken[-count:][:decided])
        self._spoken = np.concatenate([self._spoken, chunks[kept]])
        self._numbers = np.concatenate([self._numbers, self._decided_chunks + kept])
        self._undecided = held[decided * CHUNK_SAMPLES :].copy()
        self._decided_chunks += decided
        self.seconds += len(kept) * _CHUNK_SECONDS

    def take(self, chunks: int) -> Speech:
        """Take up to that many chunks of the waiting speech."""
        taken, self._spoken = np.split(self._spoken, [chunks])
        numbers, self._numbers = np.split(self._numbers, [chunks])
        return Speech.levelled(taken.flatten(), numbers, taken.var(axis=1))

    def _detect(self, chunks: Floats) -> None:
        powers = np.concatenate([self._powers[-_REMEMBERED_CHUNKS:], chunks.var(axis=1)])
        new = self._detector.probabilities(chunks, gain=detector_gain(powers))
        self._probabilities = np.concatenate([self._probabilities[-_REMEMBERED_CHUNKS:], new])
        self._powers = powers
