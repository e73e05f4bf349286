"""Measure several systems on the same trials, and tell whether they really differ."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bonavox._common.arrays import Flags, Integers
from bonavox.errors import InputError
from bonavox.evaluation import metrics
from bonavox.evaluation.keys import Key
from bonavox.evaluation.measures import Evaluation, Sides, equal_error_sides, measure
from bonavox.evaluation.metrics.paired import (
    ALONE,
    MIN_GROUPS,
    Resampled,
    count_groups,
    resample_equal_errors,
)
from bonavox.evaluation.score_files import ScoredTrials, check_same_labels, read_score_table
from bonavox.evaluation.tables import ATTACK_COLUMN, SPEAKER_COLUMN, Table, column_name

_log = logging.getLogger(__name__)

MAX_SYSTEMS = 30
TRIALS = "trials"
_GROUPINGS = {
    "speakers": SPEAKER_COLUMN,
    "sources": ("repository", "source"),
    "attacks": ATTACK_COLUMN,
}


@dataclass(frozen=True)
class System:
    scores: Path
    column: str | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Difference:
    """A system's EER less that of the first system. Below zero, it makes fewer errors."""

    value: float
    interval: tuple[float, float] | None

    @property
    def verdict(self) -> str | None:
        if self.interval is None:
            return None
        return "better" if self.interval[1] < 0 else "worse" if self.interval[0] > 0 else "unclear"


@dataclass(frozen=True)
class Comparison:
    """Each list has one entry for each system."""

    names: list[str]
    evaluations: list[Evaluation]
    differences: list[dict[str, Difference]]
    """By measure. The first system has none."""
    resampled: dict[str, int]
    """How many speakers, sources or single trials the intervals were drawn from."""


def compare(
    systems: Sequence[System],
    key: Path | None = None,
    *,
    subset: str | None = None,
    resample: str | None = None,
    verifier: metrics.VerifierRates | None = None,
    known: Collection[str] = (),
    intervals: bool = True,
) -> Comparison:
    """Measure each system, and set its EERs against those of the first.

    The intervals come from drawing whole groups of trials: those with the same value in the
    column `resample`, or else of the same speaker, source or attack.
    """
    if len(systems) > MAX_SYSTEMS:
        raise InputError(f"At most {MAX_SYSTEMS} systems can be compared at once.")
    scored, groups, resampled = _read(systems, key, subset, resample)
    if any(trials.system is None for trials in scored):
        scored = _detectors_alone(scored)
    evaluations = [
        measure(trials, verifier, system.threshold, known, intervals=False)
        for trials, system in zip(scored, systems, strict=True)
    ]
    sides = list(map(equal_error_sides, scored))
    differences: list[dict[str, Difference]] = [{} for _ in systems]
    for name in (name for name in sides[0] if all(name in own for own in sides)):
        values = np.array([found.rates[name].value for found in evaluations])
        drawn = _resample(name, [own[name] for own in sides], groups) if intervals else None
        for index, (value, found) in enumerate(zip(values.tolist(), evaluations, strict=True)):
            gap, bounds = value - float(values[0]), None
            if drawn is not None:
                low, high = drawn.interval(value, drawn.rates[index])
                found.rates[name] = replace(found.rates[name], interval=(max(0, low), min(1, high)))
                bounds = drawn.interval(gap, drawn.rates[index] - drawn.rates[0])
            if index:
                differences[index][name] = Difference(gap, bounds)
    return Comparison(_names(systems), evaluations, differences, resampled if intervals else {})


def _read(
    systems: Sequence[System], key_file: Path | None, subset: str | None, resample: str | None
) -> tuple[list[ScoredTrials], Integers, dict[str, int]]:
    tables = [read_score_table(system.scores, system.column) for system in systems]
    key, scored = Key.choose(key_file, tables, subset), []
    for table, system in zip(tables, systems, strict=True):
        scored.append(ScoredTrials.of(table, key, system.column))
        if key_file is None:
            check_same_labels(table, key)
        if not np.array_equal(scored[-1].counted, scored[0].counted):
            raise InputError(
                f"The subset {subset!r} has other trials in {table.path} than in {tables[0].path}."
            )
    return scored, *_groups(key.table, scored[0].counted, resample)


def _detectors_alone(scored: list[ScoredTrials]) -> list[ScoredTrials]:
    """Beside a detector, a whole system is judged by its own detector."""
    detector = next(trials.path for trials in scored if trials.system is None)
    for trials in (trials for trials in scored if trials.system is not None):
        if trials.bonafide is None:
            raise InputError(
                f"{detector} has only a detector's scores, and {trials.path} has no "
                "`bonafide_score` to compare them with."
            )
        _log.warning("Beside a detector, only the bona fide score of %s counts.", trials.path)
    return [trials.detector_alone() for trials in scored]


def _groups(key: Table, counted: Flags, resample: str | None) -> tuple[Integers, dict[str, int]]:
    """Number each trial's group by the first column that it has a value in, and count each kind."""
    groupings = dict(_GROUPINGS)
    if (chosen := column_name(resample or "")) in (TRIALS, "trial"):
        groupings = {}
    elif chosen:
        kinds = (k for k, names in _GROUPINGS.items() if chosen == k or chosen in names)
        kind = next(kinds, f"values of {chosen}")
        columns = (chosen, *groupings.pop(kind, ()))
        if not key.has(columns):
            raise InputError(
                f"{key.path} has no column `{resample}` to resample by. It has: "
                f"{', '.join(key.cells)}."
            )
        groupings = {kind: columns} | groupings
    groups, counts, numbered = np.full(counted.sum(), ALONE, np.int32), {}, 0
    for kind, columns in groupings.items():
        coded = key.coded(columns).at(counted)
        rows = (groups == ALONE) & coded.where(lambda cell: cell not in ("", "-", "bonafide"))
        groups[rows] = numbered + coded.codes[rows].astype(np.int32)
        counts[kind], numbered = len(np.unique(coded.codes[rows])), numbered + len(coded.values)
    counts[TRIALS] = int(np.sum(groups == ALONE))
    return groups, {kind: count for kind, count in counts.items() if count}


def _resample(name: str, sides: list[Sides], groups: Integers) -> Resampled | None:
    of_classes = groups[sides[0].positive], groups[sides[0].negative]
    if (fewest := min(map(count_groups, of_classes))) < MIN_GROUPS:
        _log.warning(
            "`%s` gets no interval: one of its classes has only %d of the %d speakers, sources or "
            "trials that it takes. `--resample trials` takes each trial as independent.",
            *(name, fewest, MIN_GROUPS),
        )
        return None
    return resample_equal_errors([own.pair for own in sides], of_classes)


def _names(systems: Sequence[System]) -> list[str]:
    """Name each system by its file, or else by what the others' paths and columns lack."""
    if len({system.scores.name for system in systems}) == len(systems):
        return [system.scores.name for system in systems]
    parts = [(*s.scores.parts, *filter(None, [s.column])) for s in systems]
    shared = set.intersection(*map(set, parts))
    names = [Path(*(part for part in own if part not in shared)).as_posix() for own in parts]
    if len(set(names)) < len(names) or "." in names:
        return [f"{number}: {Path(*own)}" for number, own in enumerate(parts, 1)]
    return names
