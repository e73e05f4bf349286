"""The likeliest way to read frames of phone scores as given words, under CTC's rules.

*Totals* are [..., frames + 1]: the best log score of a reading that has used up so many frames.
Each step takes the totals before a sound and gives those after it, for all frames at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Floats

BLANK = 0
Pronunciation = list[int]
"""Columns of the scores."""
Word = Sequence[Pronunciation]


class Frames:
    """Holds [frames, phones + 1] log scores. The last column is for sound outside the words."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores
        self._sums = np.zeros((scores.shape[1], len(scores) + 1), np.float32)
        np.cumsum(scores.T, axis=1, out=self._sums[:, 1:])

    def outside(self) -> Floats:
        """The totals of reading no word yet."""
        totals: Floats = self._sums[-1]
        return totals

    def pause(self, before: Floats, column: int = BLANK) -> Floats:
        """Go on with any number of frames of one column, or with none."""
        sums = self._sums[column]
        after: Floats = sums + np.maximum.accumulate(before - sums, axis=-1)
        return after

    def say(self, before: Floats, pronunciations: Word) -> Floats:
        """Go on with each pronunciation. The result is [pronunciations, frames + 1]."""
        totals = np.tile(before, (len(pronunciations), 1))
        for place in range(max(map(len, pronunciations))):
            rows = [row for row, phones in enumerate(pronunciations) if place < len(phones)]
            sums = self._sums[[pronunciations[row][place] for row in rows]]
            ready = self.pause(totals[rows]) if place else totals[rows]
            totals[rows, 1:] = sums[:, 1:] + np.maximum.accumulate(ready - sums, axis=1)[:, :-1]
            totals[:, 0] = -np.inf
        return totals


@dataclass(frozen=True)
class Place:
    """Where one word of a reading lies, and what the words around it allow."""

    start: int
    stop: int
    before: Floats
    """The totals of the words before it."""
    after: Floats
    """For each frame, the best score of the words after it, from that frame on."""


def align(frames: Frames, words: Sequence[Word]) -> tuple[float, list[Place]]:
    """Read these words, with only pauses between them. No places if the frames are too few."""
    forward = _read(frames, words)
    mirrored = [[phones[::-1] for phones in word] for word in reversed(words)]
    backward = _read(Frames(frames.scores[::-1]), mirrored)
    total = float(frames.pause(forward[-1][1], -1)[-1])
    if not np.isfinite(total):
        return total, []
    return total, [
        Place(
            int((before + from_start[::-1]).argmax()),
            int((to_end + after[::-1]).argmax()),
            before,
            after[::-1],
        )
        for (before, to_end), (after, from_start) in zip(forward, backward[::-1], strict=True)
    ]


def free_total(frames: Frames, vocabulary: Word) -> float:
    """Score the best reading as any number of these words, with any sound between them."""
    totals = frames.outside()
    while True:
        further = frames.pause(frames.say(totals, vocabulary).max(axis=0), -1)
        # The tolerance is for rounding.
        if (further <= totals + 0.01).all():
            return float(totals[-1])
        totals = np.maximum(totals, further)


def _read(frames: Frames, words: Sequence[Word]) -> list[tuple[Floats, Floats]]:
    """The totals at which each word starts, and those at which it ends."""
    steps, before = [], frames.outside()
    for word in words:
        said = frames.say(before, word).max(axis=0)
        steps.append((before, said))
        before = frames.pause(said)
    return steps
