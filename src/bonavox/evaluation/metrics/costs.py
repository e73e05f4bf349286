"""Detection costs, with the priors and prices of ASVspoof 5."""

import numpy as np

from bonavox._common.arrays import Floats
from bonavox.evaluation.metrics.curves import Curves

# Each is a prior times the price of that error.
_MISS, SPOOF = 0.95 * 1, 0.05 * 10
TARGET, STRANGER = 0.9405 * 1, 0.0095 * 10


def min_dcf(bonafide: Floats, spoofs: Floats) -> float:
    return Curves(bonafide, spoofs).lowest_cost(_MISS, SPOOF) / min(_MISS, SPOOF)


def actual_dcf(bonafide: Floats, spoofs: Floats) -> float:
    """The detection cost at the threshold that is best for true log-likelihood ratios."""
    threshold = np.log(SPOOF / _MISS)
    cost = _MISS * np.mean(bonafide < threshold) + SPOOF * np.mean(spoofs >= threshold)
    return float(cost) / min(_MISS, SPOOF)


def cllr(positives: Floats, negatives: Floats) -> float:
    """The log-likelihood-ratio cost, in bits. A trial that could not be judged costs one bit."""
    sides = (np.where(np.isfinite(scores), scores, 0.0) for scores in (-positives, negatives))
    return float(sum(np.logaddexp(0, side, out=side).mean() for side in sides) / np.log(4))


def min_a_dcf(targets: Floats, strangers: Floats, spoofs: Floats) -> float:
    lowest = Curves(targets, strangers, spoofs).lowest_cost(TARGET, STRANGER, SPOOF)
    return lowest / min(TARGET, STRANGER + SPOOF)
