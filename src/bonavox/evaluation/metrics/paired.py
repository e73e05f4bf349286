"""A paired bootstrap of several systems' EERs, which draws whole groups of trials."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Floats, Integers
from bonavox.evaluation.metrics.curves import Curves
from bonavox.evaluation.metrics.error_rates import Z_95, equal_error_of_counts

ALONE = -1
"""The group of a trial that is drawn by itself."""
MIN_GROUPS = 5
_THRESHOLDS = 301


@dataclass(frozen=True)
class Resampled:
    rates: Floats
    """[systems, resamples]. Each resample is the same for every system."""
    groups: float
    """How many groups of equal size the smaller class is worth."""

    def interval(self, value: float, resampled: Floats) -> tuple[float, float]:
        """A 95 % interval around a value, from that value in each resample.

        A few groups vary less than all groups would, so it is widened as Student's t is.
        """
        z, freedom = Z_95, max(self.groups, 2) - 1
        t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        reach = np.quantile(resampled, [0.025, 0.975]) - value
        low, high = value + reach * np.sqrt(1 + 1 / freedom) * t / z
        return float(min(low, value)), float(max(high, value))


def count_groups(groups: Integers) -> int:
    return int(np.count_nonzero(_sizes(groups)) + np.sum(groups == ALONE))


def resample_equal_errors(
    systems: Sequence[tuple[Floats, Floats]],
    groups: tuple[Integers, Integers],
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> Resampled:
    """Each system has scores of the same positives and negatives, which are in these groups.

    A group's number is from 0 up, or `ALONE`. Groups with both classes, with positives alone and
    with negatives alone are each drawn among themselves, so no resample lacks a class.
    """
    worth = [
        len(side) ** 2 / (np.sum(_sizes(side) ** 2) + np.sum(side == ALONE)) for side in groups
    ]
    reach = min(1, 4 * np.sqrt(1 / worth[0] + 1 / worth[1]))
    bins = [_binned(positives, negatives, reach) for positives, negatives in systems]
    count = 1 + max(int(side.max()) for side in groups)
    sides = [_Side([own[n] for own in bins], side, count) for n, side in enumerate(groups)]
    kinds = (sides[0].sizes > 0) + 2 * (sides[1].sizes > 0)
    strata = [members for kind in (1, 2, 3) if len(members := np.flatnonzero(kinds == kind))]
    rng, rates = np.random.default_rng(seed), np.empty((len(systems), resamples))
    for column in rates.T:
        drawn = [members[rng.integers(len(members), size=len(members))] for members in strata]
        copies = np.bincount(np.concatenate([np.empty(0, int), *drawn]), minlength=count)
        column[:] = list(map(equal_error_of_counts, *(side.draw(copies, rng) for side in sides)))
    return Resampled(rates, float(min(worth)))


def _sizes(groups: Integers, count: int = 0) -> Integers:
    return np.bincount(groups[groups != ALONE], minlength=count)


def _binned(positives: Floats, negatives: Floats, reach: float) -> list[Integers]:
    """Number the scores by thresholds that lie closest together where the curves cross."""
    curves = Curves(positives, negatives)
    gaps = reach * np.sinh(np.linspace(-5, 5, _THRESHOLDS)) / np.sinh(5)
    places = curves.crossings(gaps)
    edges = np.unique(curves.thresholds[np.append(places, np.maximum(places - 1, 0))])
    return [np.searchsorted(edges, side).astype(np.int16) for side in (positives, negatives)]


class _Side:
    """One class's trials. Those that no resample can tell apart are counted together."""

    def __init__(self, bins: list[Integers], groups: Integers, count: int) -> None:
        self.sizes = _sizes(groups, count)
        self._width, alone = 1 + 2 * _THRESHOLDS, groups == ALONE
        self._grouped = []
        for own in bins:
            cells = groups[~alone].astype(int) * self._width + own[~alone]
            distinct, trials = np.unique(cells, return_counts=True)
            self._grouped.append((*np.divmod(distinct, self._width), trials))
        kinds = np.zeros(alone.sum(), int)
        for own in bins:
            kinds = kinds * self._width + own[alone]
            kinds = np.searchsorted(np.unique(kinds), kinds)
        self._alone = np.bincount(kinds)
        examples = np.empty(len(self._alone), int)
        examples[kinds] = np.flatnonzero(alone)
        self._bins_of_alone = [own[examples] for own in bins]

    def draw(self, copies: Integers, rng: np.random.Generator) -> list[Integers]:
        """Each system's counts at or below its thresholds, with these copies of each group."""
        total = self._alone.sum()
        alone = rng.multinomial(total, self._alone / total) if total else self._alone
        return [
            np.cumsum(
                np.bincount(bins, copies[groups] * trials, self._width)
                + np.bincount(bins_of_alone, alone, self._width),
                dtype=int,
            )
            for (groups, bins, trials), bins_of_alone in zip(
                self._grouped, self._bins_of_alone, strict=True
            )
        ]
