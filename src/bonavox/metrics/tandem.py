"""A detector and a verifier that must both accept (Kinnunen et al. 2020 and 2023)."""

import numpy as np

from bonavox.arrays import Floats, Integers
from bonavox.metrics.costs import SPOOF, STRANGER, TARGET
from bonavox.metrics.error_rates import error_curves

Verifier = tuple[Floats, Floats, Floats]
"""Scores of targets, strangers and spoofs."""
Detector = tuple[Floats, Floats]
"""Scores of bona fide trials and spoofs."""


def min_t_dcf(verifier: Verifier, detector: Detector, *, as_asvspoof5: bool = False) -> float:
    """The verifier stays at its equal-error threshold, where a tie passes.

    Given a verifier's scores, the ASVspoof 5 package prices the spoofs that the verifier refuses
    where the definition has those that it accepts. `as_asvspoof5` reproduces that.
    """
    targets, strangers, spoofs = verifier
    thresholds, misses, accepts = error_curves(targets, strangers)
    fixed = max(thresholds[np.abs(misses - accepts).argmin()], np.finfo(float).min)
    floor = TARGET * np.mean(targets < fixed) + STRANGER * np.mean(strangers >= fixed)
    priced = spoofs < fixed if as_asvspoof5 else spoofs >= fixed
    per_miss, per_accept = TARGET - floor, SPOOF * np.mean(priced)
    _, misses, accepts = error_curves(*detector)
    lowest = (floor + per_miss * misses + per_accept * accepts).min()
    return float(lowest / (floor + min(per_miss, per_accept))) if lowest else 0.0


def tandem_equal_error_rate(verifier: Verifier, detector: Detector) -> float:
    """At the pair of thresholds where misses, strangers and spoofs all have one rate."""
    _, missed, let_in, fooled = error_curves(*verifier)
    _, flagged, passed = error_curves(*detector)
    possible = missed < (let_in + fooled) / 2
    if not possible.any():
        return float(fooled[0] * passed[0])
    missed, let_in, fooled = missed[possible], let_in[possible], fooled[possible]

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
    return float(spoofs[np.abs(strangers - spoofs).argmin()])
