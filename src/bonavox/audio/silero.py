"""Run Silero VAD, which tells speech from other sound.

The network is `silero_vad_16k_sequence.onnx` of silero-vad 6.2.3, unchanged. It ships in
`weights/`, because that package requires PyTorch.
"""

from functools import cache

import numpy as np

from bonavox._common.arrays import Floats
from bonavox._common.networks import WEIGHTS, Network

CHUNK_SAMPLES = 512
_CONTEXT_SAMPLES = 64
_CHUNKS_PER_BLOCK = 512
_STATE_SHAPE = (1, 1, 128)


class SpeechDetector:
    """Hears one stream. Its state and the end of its last chunk carry over from run to run."""

    def __init__(self) -> None:
        self._hidden = self._cell = np.zeros(_STATE_SHAPE, np.float32)
        self._context = np.zeros((1, _CONTEXT_SAMPLES), np.float32)

    def probabilities(self, chunks: Floats, *, gain: float = 1.0) -> Floats:
        """The probability of speech in each of the next [chunks, 512] samples at 16 kHz."""
        probabilities = np.empty(len(chunks), np.float32)
        for first in range(0, len(chunks), _CHUNKS_PER_BLOCK):
            span = slice(first, first + _CHUNKS_PER_BLOCK)
            block = chunks[span] * np.float32(gain)
            tails = np.concatenate([self._context, block[:, -_CONTEXT_SAMPLES:]])
            self._context = tails[-1:]
            inputs = {"input": np.hstack([tails[:-1], block]), "h": self._hidden, "c": self._cell}
            probabilities[span], self._hidden, self._cell = _network().run(inputs)
        return probabilities


def speech_probabilities(samples: Floats, *, gain: float = 1.0) -> Floats:
    """The probability of speech in each whole chunk of 512 samples at 16 kHz."""
    chunks = samples[: len(samples) // CHUNK_SAMPLES * CHUNK_SAMPLES].reshape(-1, CHUNK_SAMPLES)
    return SpeechDetector().probabilities(chunks, gain=gain)


@cache
def _network() -> Network:
    return Network(WEIGHTS / "silero-vad.onnx")
