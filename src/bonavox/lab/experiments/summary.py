"""The figures of one system on one test split."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bonavox._common.arrays import Floats
from bonavox.evaluation import metrics
from bonavox.evaluation.labels import Label
from bonavox.evaluation.measures import Rate
from bonavox.lab.experiments.outcomes import Scored
from bonavox.lab.experiments.running import Run


@dataclass(frozen=True)
class Summary:
    """The threshold comes from the development trials. Without any, nothing depends on one."""

    trained_on: str
    tested_on: str
    system: str
    dev_eer: float | None
    eer: Rate | None
    """Against the classes that the system is there to reject."""
    min_dcf: float | None
    frr: float | None
    hter: float | None
    far: dict[str, float]
    """By group: strangers, and known and unknown attacks."""
    group_eer: dict[str, float]


def summarise(run: Run) -> list[Summary]:
    found = []
    for training, _ in run.dataset.trainings:
        known = {trial.clip.system for trial in training.trials} if training.trials else None
        for index in range(1, len(run.dataset.tests) + 1):
            for name, scored in run.systems[training.name].items():
                found.append(_summary(training.name, name, scored, index, known))
    return found


def equal_error(scored: Scored, index: int, *, interval: bool = False) -> Rate | None:
    classes = scored.classes(index)
    sides = {Label.NONTARGET: classes.strangers, Label.SPOOF: classes.spoofs}
    negatives = np.concatenate([sides[label] for label in sorted(scored.rejects)])
    if len(negatives) == 0 or len(classes.positives) == 0:
        return None
    return Rate.equal_error(classes.positives, negatives, interval=interval)


def _groups(scored: Scored, index: int, known: Collection[str] | None) -> dict[str, Floats]:
    """Simulated and real attacks are never pooled."""
    classes, trials = scored.classes(index), scored.protocols[index].trials
    simulated = {trial.clip.system for trial in trials if trial.clip.system in trial.clip.simulate}
    groups: dict[str, list[Floats]] = (
        {"strangers": [classes.strangers]} if len(classes.strangers) else {}
    )
    for name, scores in sorted(
        classes.attacks.items(), key=lambda e: (e[0] not in (known or ()), e[0] not in simulated)
    ):
        kind = "attacks" if known is None else "known" if name in known else "unknown"
        group = kind + ", simulated" * (name in simulated)
        groups.setdefault(group, []).append(scores)
    return {name: np.concatenate(group) for name, group in groups.items()}


def _summary(
    trained_on: str, name: str, scored: Scored, index: int, known: Collection[str] | None
) -> Summary:
    classes, threshold, groups = (
        scored.classes(index),
        scored.threshold,
        _groups(scored, index, known),
    )
    positives, development = classes.positives, equal_error(scored, 0)
    both = len(positives) > 0 and bool(groups)
    frr, hter, far = None, None, {}
    if threshold is not None:
        frr = float(np.sum(positives < threshold) / max(1, len(positives)))
        hter = metrics.rates_at(threshold, positives, groups.values())["hter"] if both else None
        far = {group: float(np.mean(scores >= threshold)) for group, scores in groups.items()}
    return Summary(
        trained_on=trained_on,
        tested_on=scored.protocols[index].name,
        system=name,
        dev_eer=development.value if development else None,
        eer=equal_error(scored, index, interval=True),
        min_dcf=metrics.min_dcf(positives, classes.spoofs) if both and classes.attacks else None,
        frr=frr,
        hter=hter,
        far=far,
        group_eer={
            g: metrics.equal_error_rate(positives, scores) for g, scores in groups.items() if both
        },
    )
