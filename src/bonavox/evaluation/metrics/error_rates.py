"""Error rates at every threshold, at the equal one, and at a given one."""

from bisect import bisect_left
from collections.abc import Iterable
from operator import sub

import numpy as np

from bonavox._common.arrays import Floats, Integers
from bonavox.evaluation.metrics.curves import Curves

Z_95 = 1.959964
_BOOTSTRAP_THRESHOLDS = 1000


def error_curves(positives: Floats, *negatives: Floats) -> tuple[Floats, ...]:
    """Thresholds, the misses, and each other class's accepts. Only higher scores pass."""
    curves = Curves(positives, *negatives)
    distinct = np.append(True, curves.thresholds[1:] != curves.thresholds[:-1])
    return curves.thresholds[distinct], *curves.rates(distinct)


def equal_error_rate(positives: Floats, negatives: Floats) -> float:
    """The mean of both error rates at the threshold where they are closest."""
    curves = Curves(positives, negatives)
    after = int(curves.crossings(np.zeros(1))[0])
    return equal_error_of_counts(*curves.counts(np.array([max(0, after - 1), after, -1])))


def equal_error_threshold(positives: Floats, negatives: Floats) -> float:
    """Halfway between the scores on either side of that point."""
    curves = Curves(positives, negatives)
    below = curves.closest_threshold()
    above = np.searchsorted(curves.thresholds, below, "right")
    around = np.append(below, curves.thresholds[above : above + 1])
    return float(around[np.isfinite(around)].mean()) if np.isfinite(around).any() else 0.0


def equal_error_interval(
    positives: Floats, negatives: Floats, *, resamples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """A 95 % bootstrap interval, with trials taken as independent."""
    rng, curves = np.random.default_rng(seed), Curves(positives, negatives)
    # A resample's curves cross near the sample's own, so farther thresholds can be merged.
    reach, last = 4 * np.sqrt(1 / len(positives) + 1 / len(negatives)), len(curves.thresholds) - 1
    low, high = curves.crossings(np.array([-reach, reach]))
    near = np.linspace(max(0, low - 1), high, _BOOTSTRAP_THRESHOLDS)
    kept = np.array([0, *near.astype(int), last])
    kept = kept[np.unique(curves.thresholds[kept], return_index=True)[1]]
    drawn = [
        rng.multinomial(side[-1], np.diff(side, prepend=0) / side[-1], resamples).cumsum(1)
        for side in curves.counts(kept)
    ]
    lowest, highest = np.quantile(list(map(equal_error_of_counts, *drawn)), [0.025, 0.975])
    return float(lowest), float(highest)


def rates_at(threshold: float, positives: Floats, attacks: Iterable[Floats]) -> dict[str, float]:
    """Scores at the threshold pass. `apcer` is the accepted share of the worst kind of attack."""
    misses = int((positives < threshold).sum())
    accepted, tried = np.array([((scores >= threshold).sum(), len(scores)) for scores in attacks]).T
    frr, far = misses / len(positives), float(accepted.sum() / tried.sum())
    return {
        "far": far,
        "frr": frr,
        "hter": (far + frr) / 2,
        "detection_error": float((misses + accepted.sum()) / (len(positives) + tried.sum())),
        "apcer": float((accepted / tried).max()),
    }


def rate_interval(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95 % interval for `count` events in `total` independent trials."""
    centre = count + Z_95**2 / 2
    spread = Z_95 * np.sqrt(count * (total - count) / total + Z_95**2 / 4)
    scale = total + Z_95**2
    return max(0.0, float(centre - spread) / scale), min(1.0, float(centre + spread) / scale)


def equal_error_of_counts(positives: Integers, negatives: Integers) -> float:
    """The EER, from each class's counts at or below rising thresholds, the last above them all.

    Tied scores are passed one at a time, positives first, as ASVspoof's scripts do.
    """
    after = int(np.searchsorted(positives / positives[-1] + negatives / negatives[-1], 1))
    places = [max(0, after - 1), after, -1]
    missed, most_missed, all_positives = positives[places].tolist()
    refused, most_refused, all_negatives = negatives[places].tolist()

    def errors(step: int) -> tuple[float, float]:
        misses = min(missed + step, most_missed)
        return misses / all_positives, 1 - (refused + missed + step - misses) / all_negatives

    steps = range(most_missed - missed + most_refused - refused + 1)
    crossed = bisect_left(steps, 0, key=lambda step: sub(*errors(step)))
    around = map(errors, steps[max(0, crossed - 1) : crossed + 1])
    return sum(min(around, key=lambda rates: abs(sub(*rates)))) / 2
