"""A detector and a verifier that must both accept (Kinnunen et al. 2020 and 2023)."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Self

import numpy as np

from bonavox._common.arrays import Floats, Integers
from bonavox.evaluation.metrics.costs import SPOOF, STRANGER, TARGET
from bonavox.evaluation.metrics.curves import Curves
from bonavox.evaluation.metrics.error_rates import error_curves

Verifier = tuple[Floats, Floats, Floats]
"""Scores of targets, strangers and spoofs."""
Detector = tuple[Floats, Floats]
"""Scores of bona fide trials and spoofs."""


@dataclass(frozen=True)
class VerifierRates:
    """The error rates of a verifier, which are all that the t-DCF needs to know of it."""

    targets_refused: float
    strangers_accepted: float
    spoofs_accepted: float

    @classmethod
    def at_equal_error(cls, verifier: Verifier) -> Self:
        """A tie with the threshold passes."""
        targets, strangers, spoofs = verifier
        fixed = max(Curves(targets, strangers).closest_threshold(), float(np.finfo(float).min))
        errors = targets < fixed, strangers >= fixed, spoofs >= fixed
        return cls(*(float(wrong.mean()) for wrong in errors))


ASVSPOOF5_VERIFIER = VerifierRates(0.01880141010575793, 0.01881016557566423, 0.4607082907604729)
"""The organisers' verifier, as their evaluation package states it."""


def min_t_dcf(verifier: Verifier | VerifierRates, detector: Detector) -> float:
    """The lowest tandem cost over the detector's thresholds, normalised as since ASVspoof 2021.

    A verifier that is given by its scores stays at its equal-error threshold.
    """
    if not isinstance(verifier, VerifierRates):
        verifier = VerifierRates.at_equal_error(verifier)
    floor = TARGET * verifier.targets_refused + STRANGER * verifier.strangers_accepted
    per_miss, per_accept = TARGET - floor, SPOOF * verifier.spoofs_accepted
    lowest = floor + Curves(*detector).lowest_cost(per_miss, per_accept)
    return float(lowest / (floor + min(per_miss, per_accept))) if lowest else 0.0


def tandem_equal_error_rate(verifier: Verifier, detector: Detector) -> float:
    """The error rate at the two thresholds where misses, strangers and spoofs are equal."""
    flagged, passed = error_curves(*detector)[1:]
    curves, found = Curves(*verifier), []
    for missed, let_in, fooled in curves.blocks():
        if (possible := missed < (let_in + fooled) / 2).any():
            rates = missed[possible], let_in[possible], fooled[possible]
            found.append(_most_balanced(*rates, flagged, passed))
    if not found:
        return float(curves.rates(slice(1))[2][0] * passed[0])
    return min(found, key=itemgetter(0))[1]


def _most_balanced(
    missed: Floats, let_in: Floats, fooled: Floats, flagged: Floats, passed: Floats
) -> tuple[float, float]:
    """Among these thresholds of the verifier, the least imbalance, and the error rate there."""

    def excess_of_misses(at: Integers) -> Floats:
        kept = 1 - flagged[at]
        excess: Floats = 1 - kept * (1 - missed) - (kept * let_in + passed[at] * fooled) / 2
        return excess

    # For all of the verifier's thresholds at once, bisect for the detector's that balances.
    low, high = np.zeros(len(missed), int), np.full(len(missed), len(flagged) - 1)
    for _ in range(len(flagged).bit_length()):
        middle = (low + high) // 2
        over = excess_of_misses(middle) >= 0
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    at = np.where(np.abs(excess_of_misses(low)) <= np.abs(excess_of_misses(high)), low, high)
    strangers, spoofs = (1 - flagged[at]) * let_in, passed[at] * fooled
    imbalance = np.abs(strangers - spoofs)
    return float(imbalance.min()), float(spoofs[imbalance.argmin()])
