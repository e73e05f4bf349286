"""Refit a detector's scale or its whole head, and try the fit by cross-validation."""

from collections.abc import Callable

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers
from bonavox.spoof.head import Head
from bonavox.statistics.logistic import fit_logistic
from bonavox.tuning.outcome import Errors, Outcome
from bonavox.tuning.recordings import Embedded

MIN_PER_CLASS = 20
_FOLDS = 5
# The current head counts for about this many recordings.
_PRIOR_RECORDINGS = 30

Refit = Callable[[Head, list[Floats], Flags], Head]


def rescale(head: Head, recordings: list[Floats], genuine: Flags) -> Head:
    scores = np.array([[head.score(vectors)] for vectors in recordings])
    penalty = 1 / len(recordings)
    slope, offset = fit_logistic(scores, genuine, penalty=penalty, start=np.array([1.0, 0.0]))
    # A negative slope would turn the detector round; labels that ask for one are swapped.
    return head.rescaled(max(float(slope), 0.0), float(offset))


def reweigh(head: Head, recordings: list[Floats], genuine: Flags) -> Head:
    counts = np.array([len(vectors) for vectors in recordings])
    windows = np.concatenate(recordings)
    spread = windows.std(axis=0) + 0.1 * windows.std(axis=0).mean() + 1e-9
    fitted = fit_logistic(
        windows / spread,
        np.repeat(genuine, counts),
        weights=np.repeat(1 / counts, counts),
        penalty=_PRIOR_RECORDINGS / len(recordings),
        start=np.append(head.weights * spread, head.bias),
    )
    return rescale(head.with_coefficients(fitted / np.append(spread, 1)), recordings, genuine)


def tune_detector(
    head: Head, embedded: list[Embedded], refit: Refit, spoof_accept_rate: float
) -> tuple[Head, Outcome]:
    recordings = [entry.vectors for entry in embedded if entry.vectors is not None]
    genuine = np.array([entry.listed.genuine for entry in embedded])
    folds = _folds(embedded, genuine)
    before = np.array([head.score(vectors) for vectors in recordings])
    after = before.copy()
    for fold in range(_FOLDS):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        fitted = refit(head, [recordings[index] for index in seen], genuine[seen])
        after[unseen] = [fitted.score(recordings[index]) for index in unseen]
    bars = np.array([head.thresholds(vectors, spoof_accept_rate)[1] for vectors in recordings])
    accept_cost = float(np.exp(np.clip(bars.mean(), -10, 10)))
    errors = (Errors.of(s, s >= bars, genuine, accept_cost) for s in (before, after))
    outcome = Outcome("detector", int(genuine.sum()), int((~genuine).sum()), *errors)
    return refit(head, recordings, genuine), outcome


def _folds(embedded: list[Embedded], genuine: Flags) -> Integers:
    """Assign recordings to folds, by whole speakers where each class has enough of them."""
    names = [entry.listed.speaker or f"\0{index}" for index, entry in enumerate(embedded)]
    groups = np.unique(names, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    folds: Integers = rng.permutation(groups.max() + 1)[groups] % _FOLDS
    if min(len(set(folds[side])) for side in (genuine, ~genuine)) < 3:
        for side in (genuine, ~genuine):
            folds[side] = rng.permutation(side.sum()) % _FOLDS
    return folds
