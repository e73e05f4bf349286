"""Find the speech in a recording."""

from dataclasses import dataclass, field

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers, Seconds
from bonavox.audio.decoding import SAMPLE_RATE
from bonavox.audio.silero import CHUNK_SAMPLES, speech_probabilities

SPEECH_LEVEL = 0.06
_START_PROBABILITY, _STOP_PROBABILITY = 0.5, 0.3
_MIN_RUN_CHUNKS = 4
_MARGIN_CHUNKS = 2
_CHUNKS_PER_BLOCK = 4096
# Below one step of 24-bit audio there is only rounding noise to amplify.
SILENT_POWER = 2.0**-48


@dataclass(frozen=True)
class Speech:
    """The spoken stretches of a recording, joined, at a standard level."""

    samples: Floats = field(repr=False)
    chunks: Integers = field(repr=False)
    """For each 512 samples, which chunk of the recording they came from."""

    @classmethod
    def levelled(cls, samples: Floats, chunks: Integers, powers: Floats) -> "Speech":
        """Bring samples to the standard level, in place, given the power of each chunk."""
        if len(chunks):
            samples -= samples.mean(dtype=np.float64)
            samples *= SPEECH_LEVEL / np.sqrt(powers.mean())
        return cls(samples, chunks)

    @property
    def seconds(self) -> Seconds:
        return len(self.samples) / SAMPLE_RATE

    def part(self, stretch: slice) -> "Speech":
        """The whole chunks that hold those samples."""
        first, stop = stretch.start // CHUNK_SAMPLES, -(-stretch.stop // CHUNK_SAMPLES)
        samples = self.samples[first * CHUNK_SAMPLES : stop * CHUNK_SAMPLES]
        return Speech(samples, self.chunks[first:stop])

    def without(self, dropped: Flags) -> "Speech":
        """The rest of the chunks, at the standard level."""
        if not dropped.any():
            return self
        samples = self.samples.reshape(-1, CHUNK_SAMPLES)[~dropped].ravel()
        if len(samples):
            samples *= SPEECH_LEVEL / samples.std()
        return Speech(samples, self.chunks[~dropped])

    def time_in_recording(self, position: int) -> Seconds:
        """Convert a position in `samples` to the time at which it was spoken."""
        index, within = divmod(position, CHUNK_SAMPLES)
        return (int(self.chunks[index]) * CHUNK_SAMPLES + within) / SAMPLE_RATE


def find_speech(samples: Floats) -> Speech:
    """Keep the speech of mono 16 kHz samples. The result does not depend on their gain."""
    count = len(samples) // CHUNK_SAMPLES
    chunks = samples[: count * CHUNK_SAMPLES].reshape(count, CHUNK_SAMPLES)
    powers = np.zeros(count)
    for start in range(0, count, _CHUNKS_PER_BLOCK):
        block = slice(start, start + _CHUNKS_PER_BLOCK)
        powers[block] = chunks[block].var(axis=1)
    probabilities = speech_probabilities(samples, gain=detector_gain(powers))
    kept = np.flatnonzero(spoken_chunks(probabilities) & (powers > SILENT_POWER))
    return Speech.levelled(chunks[kept].ravel(), kept, powers[kept])


def detector_gain(powers: Floats) -> float:
    """The gain that suits the speech detector, for a recording whose chunks have these powers."""
    audible = np.sort(powers[powers > SILENT_POWER])
    if len(audible) == 0:
        return 1.0
    # The level of the loudest stretches, which neither a click nor long silence moves far.
    loud = audible[-min(len(audible), max(8, len(audible) // 20))]
    return float(2 * SPEECH_LEVEL / np.sqrt(loud))


def spoken_chunks(probabilities: Floats) -> Flags:
    edges = np.flatnonzero(np.diff(probabilities > _STOP_PROBABILITY, prepend=0, append=0))
    spoken = np.zeros(len(probabilities), bool)
    for start, stop in edges.reshape(-1, 2):
        if stop - start >= _MIN_RUN_CHUNKS and probabilities[start:stop].max() > _START_PROBABILITY:
            # The detector opens late and closes late, so only the start needs a margin.
            spoken[max(0, start - _MARGIN_CHUNKS) : stop] = True
    return spoken
