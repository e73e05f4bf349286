"""Error rates and costs, as functions over arrays of scores. High scores mean accept.

Minus infinity is a trial that could not be judged, which no threshold accepts.
"""

from bonavox.evaluation.metrics.costs import actual_dcf, cllr, min_a_dcf, min_dcf
from bonavox.evaluation.metrics.curves import Curves
from bonavox.evaluation.metrics.error_rates import (
    equal_error_interval,
    equal_error_rate,
    equal_error_threshold,
    error_curves,
    rate_interval,
    rates_at,
)
from bonavox.evaluation.metrics.tandem import (
    ASVSPOOF5_VERIFIER,
    VerifierRates,
    min_t_dcf,
    tandem_equal_error_rate,
)

__all__ = [
    "ASVSPOOF5_VERIFIER",
    "Curves",
    "VerifierRates",
    "actual_dcf",
    "cllr",
    "equal_error_interval",
    "equal_error_rate",
    "equal_error_threshold",
    "error_curves",
    "min_a_dcf",
    "min_dcf",
    "min_t_dcf",
    "rate_interval",
    "rates_at",
    "tandem_equal_error_rate",
]
