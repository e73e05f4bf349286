"""Fit a turn model to encoded recordings of one and of two people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers
from bonavox.speaker.segmentation import MIN_SPEAKER_STEPS, bisect, describe_split
from bonavox.speaker.turns import CLOSER_LOOK_SHARE, TAIL_SHARE, StepSpace, TurnModel, is_long
from bonavox.statistics.logistic import fit_logistic

_WINDOW_STEPS, _DIRECTIONS = 6, 160
# How far a covariance is pulled towards its diagonal, since there are few speakers to a dimension.
_SHRINKAGE = 0.3
_EXCERPTS, _PENALTY = 4, 3e-3


@dataclass(frozen=True)
class Example:
    steps: Floats
    """[steps, size], as an encoder gives them."""
    speaking: Integers
    """For each step, 0 for the first speaker and 1 for the second."""
    narrowband: bool


@dataclass(frozen=True)
class Divided:
    """A recording's vectors, and their likeliest division."""

    vectors: Floats
    speaking: Integers
    second: Flags

    @classmethod
    def of(cls, example: Example, space: StepSpace) -> "Divided":
        vectors = space.vectors(example.steps, narrowband=example.narrowband)
        return cls(vectors, example.speaking, bisect(vectors))


def fit_space(examples: Sequence[Example]) -> StepSpace:
    """Linear discriminant analysis of short windows, for speakers who share a recording or not."""
    deviations, contrasts, means, narrow = [], [], [], []
    for example in examples:
        voices = list(_windows_by_speaker(example))
        for windows in voices:
            means.append(windows.mean(axis=0))
            deviations.append((windows - means[-1]) * (1 - 1 / len(windows)) ** -0.5)
            narrow.append(int(example.narrowband))
        if len(voices) == 2:
            contrasts.append((means[-1] - means[-2]) * 0.5**0.5)
    centres = np.array([np.mean(means, axis=0, where=np.c_[narrow] == kind) for kind in (0, 1)])
    between = (_scatter(np.array(contrasts)) + _scatter(np.array(means) - centres[narrow])) / 2
    within = _scatter(np.concatenate(deviations))
    variances = np.diag(within) + 0.1 * np.median(np.diag(within))
    within = (1 - _SHRINKAGE) * within + _SHRINKAGE * np.diag(variances)
    whitening = np.linalg.inv(np.linalg.cholesky(within))
    ratios, axes = np.linalg.eigh(whitening @ between @ whitening.T)
    ratios, axes = ratios[-_DIRECTIONS:].clip(min=0), axes[:, -_DIRECTIONS:]
    projection = whitening.T @ axes * np.sqrt(ratios / (ratios + 1))
    return StepSpace(centres.astype(np.float32), projection.astype(np.float32))


def fit_turn_model(space: StepSpace, recordings: Sequence[Divided], contrasts: Floats) -> TurnModel:
    """Fit the scores on speakers whom the space has not seen. Each recording has its contrast."""
    everything = [*recordings, *_excerpts(recordings)]
    figures = np.array([describe_split(one.vectors, one.second) for one in everything])
    two = np.array([np.ptp(one.speaking) > 0 for one in everything])
    long = np.array([is_long(len(one.vectors)) for one in everything])
    hint_weights = _fit_weights(figures, two)
    hints = figures @ hint_weights[:-1] + hint_weights[-1]
    doubtful = [np.quantile(hints[~two & kind], 1 - CLOSER_LOOK_SHARE) for kind in (~long, long)]

    whole = slice(len(recordings))
    features, two, long = np.column_stack([contrasts, hints[whole]]), two[whole], long[whole]
    weights = _fit_weights(features, two)[:-1]
    scores = features @ weights
    # A corpus's id is not always one person, and one such id would set the strictest limits.
    single = ~two & (scores < np.quantile(scores[two], 0.8))
    tails = [_fit_tail(scores[single & kind]) for kind in (~long, long)]
    fitted = hint_weights, np.array(doubtful), weights, np.array(tails)
    return TurnModel(space.centres, space.projection, *fitted)


def _windows_by_speaker(example: Example) -> Iterator[Floats]:
    for speaker in np.unique(example.speaking):
        own = example.steps[example.speaking == speaker].astype(np.float32)
        if (count := len(own) // _WINDOW_STEPS) > 1:
            yield own[: count * _WINDOW_STEPS].reshape(count, _WINDOW_STEPS, -1).mean(axis=1)


def _scatter(rows: Floats) -> Floats:
    scatter: Floats = (rows.T @ rows).astype(float) / len(rows)
    return scatter


def _fit_weights(features: Floats, two: Flags) -> Floats:
    means, deviations = features.mean(axis=0), features.std(axis=0)
    fitted = fit_logistic((features - means) / deviations, two, penalty=_PENALTY)
    weights = fitted[:-1] / deviations
    return np.append(weights, fitted[-1] - weights @ means)


def _fit_tail(scores: Floats) -> tuple[float, float]:
    """An exponential one, since there are too few recordings to count the rarest scores."""
    start = np.quantile(scores, 1 - TAIL_SHARE)
    return float(start), float(np.mean(scores[scores > start] - start))


def _excerpts(recordings: Sequence[Divided]) -> Iterator[Divided]:
    """Shorter recordings, as probes are. That of a call holds enough of both speakers."""
    rng = np.random.default_rng(0)
    for one in recordings:
        count, speakers = len(one.vectors), np.ptp(one.speaking) + 1
        for _ in range(_EXCERPTS if speakers > 1 else 1):
            length = rng.integers(2 * MIN_SPEAKER_STEPS, count + 1)
            part = slice(start := rng.integers(count - length + 1), start + length)
            if np.bincount(one.speaking[part], minlength=speakers).min() >= MIN_SPEAKER_STEPS:
                yield Divided(one.vectors[part], one.speaking[part], bisect(one.vectors[part]))
