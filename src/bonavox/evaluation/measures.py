"""Every measure that a set of scored trials allows."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from bonavox._common.arrays import Flags, Floats
from bonavox.errors import InputError
from bonavox.evaluation import metrics
from bonavox.evaluation.labels import Label
from bonavox.evaluation.score_files import ScoredTrials
from bonavox.results import Decision

_log = logging.getLogger(__name__)

MAX_ATTACKS = 1000


@dataclass(frozen=True)
class Rate:
    value: float
    interval: tuple[float, float] | None
    """95 %. Trials are taken as independent, but for the EERs of a comparison."""
    trials: int

    @classmethod
    def of(cls, events: Flags) -> Self:
        interval = metrics.rate_interval(int(events.sum()), len(events))
        return cls(float(events.mean()), interval, len(events))

    @classmethod
    def equal_error(cls, positives: Floats, negatives: Floats, *, interval: bool = True) -> Self:
        bounds = metrics.equal_error_interval(positives, negatives) if interval else None
        return cls(
            metrics.equal_error_rate(positives, negatives), bounds, len(positives) + len(negatives)
        )

    def __str__(self) -> str:
        bounds = (
            "{:.2f} to {:.2f}; ".format(*np.multiply(100, self.interval)) if self.interval else ""
        )
        return f"{100 * self.value:.3f} % ({bounds}n = {self.trials})"


@dataclass(frozen=True)
class Classes:
    """The main score of a file: that of the whole system, or else of the one part that it has."""

    positives: Floats
    strangers: Floats
    attacks: dict[str, Floats]

    @property
    def spoofs(self) -> Floats:
        return np.concatenate([[], *self.attacks.values()])

    @property
    def negatives(self) -> Floats:
        return np.concatenate([self.strangers, self.spoofs])

    def by_knowledge(self, known: Collection[str]) -> dict[str, Floats]:
        groups: dict[str, list[Floats]] = {"known": [], "unknown": []}
        for name, scores in self.attacks.items():
            groups["known" if name in known else "unknown"].append(scores)
        return {name: np.concatenate(group) for name, group in groups.items() if group}

    def breakdown(self, spoofs: Floats, threshold: float | None) -> dict[str, float]:
        found = {
            "trials": len(spoofs),
            "eer": metrics.equal_error_rate(self.positives, spoofs),
            **_detection_costs(self.positives, spoofs),
        }
        if threshold is not None:
            rates = metrics.rates_at(threshold, self.positives, [spoofs])
            found |= {name: rates[name] for name in ("far", "hter", "detection_error")}
        return found


@dataclass(frozen=True)
class Evaluation:
    classes: Classes = field(repr=False)
    rates: dict[str, Rate]
    costs: dict[str, float]
    at_threshold: dict[str, float]
    attacks: dict[str, dict[str, float]]
    knowledge: dict[str, dict[str, float]]
    trials: int
    retries: int


class Sides(NamedTuple):
    """One score for each trial, and the two classes that an EER sets against each other."""

    scores: Floats
    positive: Flags
    negative: Flags

    @property
    def pair(self) -> tuple[Floats, Floats]:
        return self.scores[self.positive], self.scores[self.negative]


def equal_error_sides(trials: ScoredTrials) -> dict[str, Sides]:
    """What each EER compares, for those that the trials allow."""
    target, stranger, spoof = map(trials.having, (Label.TARGET, Label.NONTARGET, Label.SPOOF))
    system, once = trials.system, trials.first_of_recording
    return {
        name: Sides(scores, positive, negative)
        for name, scores, positive, negative in (
            ("sv_eer", system, target, stranger),
            ("spf_eer", system, target, spoof),
            ("sasv_eer", system, target, stranger | spoof),
            ("speaker_eer", trials.speaker, target, stranger),
            ("eer", trials.bonafide, once & ~spoof, once & spoof),
        )
        if scores is not None and positive.any() and negative.any()
    }


def evaluate(
    scores: Path,
    key: Path | None = None,
    *,
    column: str | None = None,
    subset: str | None = None,
    verifier: metrics.VerifierRates | None = None,
    threshold: float | None = None,
    known: Collection[str] = (),
    intervals: bool = True,
) -> Evaluation:
    """Measure a file of scores, whose labels are in it or in `key`.

    With `column`, that one is the system's score, and the others are left out. With `verifier`,
    the t-DCF puts the detector in tandem with that one instead of the file's own.
    """
    trials = ScoredTrials.read(scores, key, subset, column)
    return measure(trials, verifier, threshold, known, intervals=intervals)


def measure(
    trials: ScoredTrials,
    verifier: metrics.VerifierRates | None,
    threshold: float | None,
    known: Collection[str],
    *,
    intervals: bool,
) -> Evaluation:
    sides = equal_error_sides(trials)
    if not sides:
        raise InputError(
            f"{trials.path} has no two classes to compare, such as target and nontarget."
        )
    unmeasured = _check_unscored(trials)
    rates = {name: Rate.equal_error(*own.pair, interval=intervals) for name, own in sides.items()}
    costs = _detection_costs(*sides["eer"].pair) if "eer" in sides else {}
    target, stranger, spoof = map(trials.having, (Label.TARGET, Label.NONTARGET, Label.SPOOF))
    system, speaker, detector = trials.system, trials.speaker, trials.bonafide
    if system is not None and stranger.any() and spoof.any():
        costs["min_a_dcf"] = metrics.min_a_dcf(system[target], system[stranger], system[spoof])
        if speaker is not None and detector is not None:
            own = speaker[target], speaker[stranger], speaker[spoof]
            pair = detector[~spoof], detector[spoof]
            costs["min_t_dcf"] = metrics.min_t_dcf(own, pair)
            rates["t_eer"] = Rate(metrics.tandem_equal_error_rate(own, pair), None, len(speaker))
    if verifier is not None:
        if detector is None or "eer" not in rates:
            raise InputError(
                f"{trials.path} has no detector's scores to put in tandem with a verifier."
            )
        costs["min_t_dcf"] = metrics.min_t_dcf(verifier, (detector[~spoof], detector[spoof]))
    rates |= _accepted_shares(trials)
    if system is not None:
        classes = Classes(system[target], system[stranger], _by_attack(trials, system, spoof))
    else:
        scores, genuine, fake = sides["eer"]
        classes = Classes(scores[genuine], np.empty(0), _by_attack(trials, scores, fake))
    if known and not set(known) & set(classes.attacks):
        raise InputError(f"None of the known attacks is among those of {trials.path}.")
    return Evaluation(
        *(classes, rates, costs, _at_threshold(classes, threshold, verifies=system is not None)),
        {
            name: classes.breakdown(found, threshold)
            for name, found in classes.attacks.items()
            if name and name not in unmeasured
        },
        {
            n: classes.breakdown(found, threshold)
            for n, found in classes.by_knowledge(known).items()
            if known
        },
        *(len(trials.unscored), int(trials.decided(Decision.RETRY).sum())),
    )


def _accepted_shares(trials: ScoredTrials) -> dict[str, Rate]:
    if undecided := int(trials.decisions.where(lambda cell: cell not in list(Decision)).sum()):
        if set(trials.decisions.values) - {"", Decision.RETRY}:
            _log.warning(
                "%d decisions in %s are not accept, reject or retry, so no accepts are counted.",
                *(undecided, trials.path),
            )
        return {}
    accepted = trials.decided(Decision.ACCEPT)
    return {
        f"{label}_accepted": Rate.of(accepted[labelled])
        for label in Label
        if (labelled := trials.having(label)).any()
    }


def _detection_costs(positives: Floats, spoofs: Floats) -> dict[str, float]:
    return {
        "min_dcf": metrics.min_dcf(positives, spoofs),
        "act_dcf": metrics.actual_dcf(positives, spoofs),
        "cllr": metrics.cllr(positives, spoofs),
    }


def read_verifier(scores: Path, subset: str | None = None) -> metrics.VerifierRates:
    """The rates of a verifier at its EER threshold, from its labelled scores."""
    trials = ScoredTrials.read(scores, None, subset)
    found = trials.joint if trials.speaker is None else trials.speaker
    labelled = list(map(trials.having, (Label.TARGET, Label.NONTARGET, Label.SPOOF)))
    if found is None or not all(rows.any() for rows in labelled):
        raise InputError(f"{scores} needs a verifier's scores of targets, nontargets and spoofs.")
    _check_unscored(trials)
    targets, strangers, spoofs = (found[rows] for rows in labelled)
    return metrics.VerifierRates.at_equal_error((targets, strangers, spoofs))


def _check_unscored(trials: ScoredTrials) -> set[str]:
    """A trial without a score counts as stopped, which must not pass for a measurement.

    Returns the attacks that have no score at all.
    """
    if not (unscored := trials.unscored).any():
        return set()
    for label in Label:
        labelled = trials.having(label)
        lacking, count = int(unscored[labelled].sum()), int(labelled.sum())
        if lacking and lacking == count:
            raise InputError(
                f"None of the {count} {label} trials in {trials.path} has a score, so no "
                "error rate can be measured. Check that their files exist and hold speech."
            )
        if lacking:
            _log.warning(
                "%d of %d %s trials have no score in %s.", lacking, count, label, trials.path
            )
    spoof, attacks = trials.having(Label.SPOOF), trials.attacks
    codes = np.setdiff1d(attacks.codes[spoof], attacks.codes[spoof & ~unscored])
    if names := sorted(attacks.values[code] for code in codes):
        _log.warning("These attacks have no scores, and so no figures: %s.", ", ".join(names))
    return set(names)


def _by_attack(trials: ScoredTrials, scores: Floats, spoof: Flags) -> dict[str, Floats]:
    codes, scores = trials.attacks.codes[spoof], scores[spoof]
    present = np.unique(codes)
    if len(present) > MAX_ATTACKS:
        return {"": scores}
    return dict(sorted((trials.attacks.values[code], scores[codes == code]) for code in present))


def _at_threshold(classes: Classes, threshold: float | None, *, verifies: bool) -> dict[str, float]:
    if threshold is None:
        return {}
    kinds = [scores for scores in (classes.strangers, *classes.attacks.values()) if len(scores)]
    rates = {"threshold": threshold, **metrics.rates_at(threshold, classes.positives, kinds)}
    if not verifies:
        return rates | {"bpcer": rates["frr"]}
    del rates["apcer"]
    return rates | (
        {"iapar": float(np.mean(classes.spoofs >= threshold))} if classes.attacks else {}
    )
