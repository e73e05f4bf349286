"""The errors of a system as its threshold rises through all of its scores."""

from collections.abc import Iterator

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers
from bonavox.errors import InputError

_BLOCK = 2**15
_Places = Integers | Flags | slice


class Curves:
    """Error rates, computed only at the thresholds that are asked for, which saves memory.

    `thresholds` holds minus infinity and then every score, in order. Only higher scores pass.
    """

    def __init__(self, positives: Floats, *negatives: Floats) -> None:
        self._classes = [np.sort(np.asarray(side, float)) for side in (positives, *negatives)]
        if not all(map(len, self._classes)):
            raise InputError("An error rate needs scores of every class.")
        self.thresholds = np.concatenate([[-np.inf], *self._classes])
        self.thresholds.sort()
        if np.isnan(self.thresholds[-1]):
            raise InputError("Scores must be numbers, not NaN.")

    def counts(self, at: _Places) -> list[Integers]:
        """For each class, how many scores are at or below these thresholds."""
        return [np.searchsorted(side, self.thresholds[at], "right") for side in self._classes]

    def rates(self, at: _Places) -> list[Floats]:
        """The misses, and each other class's accepts."""
        misses, *refused = self._shares(at)
        return [misses, *(1 - shares for shares in refused)]

    def blocks(self) -> Iterator[list[Floats]]:
        """The rates at every threshold, some at a time."""
        starts = range(0, len(self.thresholds), _BLOCK)
        return (self.rates(slice(start, start + _BLOCK)) for start in starts)

    def lowest_cost(self, *prices: float) -> float:
        """The least sum of the rates, each times its price."""
        return min(float(np.dot(prices, rates).min()) for rates in self.blocks())

    def crossings(self, gaps: Floats) -> Integers:
        """For each gap, the first place where misses exceed accepts by that much, or the last."""
        low, high = np.zeros(len(gaps), int), np.full(len(gaps), len(self.thresholds) - 1)
        while (low < high).any():
            middle = (low + high) // 2
            reached = np.add(*self._shares(middle)) >= 1 + gaps
            low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
            low = np.minimum(low, high)
        return high

    def closest_threshold(self) -> float:
        """The lowest of those at which misses and accepts are closest."""
        after = int(self.crossings(np.zeros(1))[0])
        around = np.array([max(0, after - 1), after])
        return float(self.thresholds[around[np.abs(np.subtract(*self.rates(around))).argmin()]])

    def _shares(self, at: _Places) -> list[Floats]:
        return [n / len(side) for n, side in zip(self.counts(at), self._classes, strict=True)]
