"""A system that ran elsewhere, and is known only by its file of scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bonavox._common.arrays import Floats
from bonavox.errors import InputError
from bonavox.evaluation.labels import Label
from bonavox.evaluation.matching import ABSENT, find_trials, names_speakers
from bonavox.evaluation.score_files import (
    BONAFIDE_SCORE,
    JOINT_SCORE,
    SPEAKER_SCORE,
    read_score_table,
    read_scores,
)
from bonavox.evaluation.tables import Table, column_name
from bonavox.lab.experiments.outcomes import Scored
from bonavox.lab.experiments.plan import System
from bonavox.lab.experiments.splits import NO_DEVELOPMENT, Protocol, Trial, grouped


def read_outside(system: System, protocols: Sequence[Protocol]) -> Scored:
    """Look up each trial's score. The first protocol, for development, may have none at all."""
    assert system.scores is not None
    files = system.scores
    chosen = [files.get(p.name) if isinstance(files, dict) else files for p in protocols]
    scores = [np.full(len(protocol.trials), np.nan) for protocol in protocols]
    verifies = False
    for places in grouped((n for n, file in enumerate(chosen) if file), chosen.__getitem__):
        table = read_score_table(chosen[places[0]] or Path(), system.column)
        verifies = bool(protocols[-1].enrollments) and names_speakers(table)
        trials = [trial for place in places for trial in protocols[place].trials]
        if trials:
            found = _look_up(table, trials, system.column, by_speaker=verifies)
            for place in places:
                scores[place], found = np.split(found, [len(protocols[place].trials)])
    if np.isnan(scores[0]).all():
        protocols, scores[0] = [NO_DEVELOPMENT, *protocols[1:]], np.empty(0)
    for protocol, file, own in zip(protocols, chosen, scores, strict=True):
        if len(lacking := np.flatnonzero(np.isnan(own))):
            raise InputError(
                f"{system.name}: {file} has no score for {len(lacking)} of the {len(own)} trials "
                f"of {protocol.name}, such as {protocol.trials[lacking[0]].name}."
            )
    rejects = system.against or [Label.NONTARGET if verifies else Label.SPOOF]
    return Scored(list(protocols), scores, frozenset(rejects))


def _look_up(table: Table, trials: list[Trial], column: str | None, *, by_speaker: bool) -> Floats:
    """NaN for a trial that the table does not have."""
    sought = Table.from_blocks(
        Path("the list of trials"),
        ["speaker", "path"],
        [(range(1, len(trials) + 1), [[t.claim for t in trials], [t.name for t in trials]])],
    )
    rows = find_trials(sought, table, by_speaker=by_speaker)
    names = (
        JOINT_SCORE + SPEAKER_SCORE + BONAFIDE_SCORE if by_speaker else BONAFIDE_SCORE + JOINT_SCORE
    )
    (values,), _ = read_scores(
        table, [[column_name(column)] if column else names], rows[rows != ABSENT]
    )
    if values is None:
        raise InputError(f"{table.path} has no column `{names[0]}`. Name another with `column`.")
    scores = np.full(len(trials), np.nan)
    scores[rows != ABSENT] = values
    return scores
