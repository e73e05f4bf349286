"""Read scored trials, with their labels from the same file or from a key."""

import logging
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from bonavox._common.arrays import Flags, Floats, Integers
from bonavox.errors import InputError
from bonavox.evaluation.columns import Coded, Column
from bonavox.evaluation.keys import SUBSET_COLUMN, Key, in_subset, read_labels
from bonavox.evaluation.labels import Label, letters
from bonavox.evaluation.layouts import SCORE_LAYOUTS, read_listing
from bonavox.evaluation.matching import ABSENT, TrialNames, find_trials, names_speakers
from bonavox.evaluation.tables import LABEL_COLUMN, PATH_COLUMN, Table, column_name
from bonavox.results import Decision, Reason

_log = logging.getLogger(__name__)

JOINT_SCORE = ("score", "sasv_score")
SPEAKER_SCORE = ("speaker_score", "asv_score")
BONAFIDE_SCORE = ("bonafide_score", "cm_score")


def read_score_table(path: Path, column: str | None = None) -> Table:
    chosen = (column_name(column),) if column else ()
    table = read_listing(path, JOINT_SCORE + SPEAKER_SCORE + BONAFIDE_SCORE + chosen, SCORE_LAYOUTS)
    if chosen and not table.has(chosen):
        raise InputError(f"{path} has no column `{column}`. It has: {', '.join(table.cells)}.")
    return table


@dataclass(frozen=True)
class ScoredTrials:
    """A system's scores, in the order of their key. They are None for a part that it lacks."""

    path: Path
    counted: Flags
    """The rows of the key that count. Everything else here has one entry for each of those."""
    labels: Coded
    attacks: Coded
    decisions: Coded
    first_of_recording: Flags
    """A recording has one bona fide score, however many speakers it is tried against."""
    joint: Floats | None
    speaker: Floats | None
    bonafide: Floats | None
    unscored: Flags
    """The retries that have no score at all, as when a file was not found."""

    @classmethod
    def read(
        cls, scores: Path, key: Path | None, subset: str | None, column: str | None = None
    ) -> Self:
        table = read_score_table(scores, column)
        return cls.of(table, Key.choose(key, [table], subset), column)

    @classmethod
    def of(cls, table: Table, key: Key, column: str | None = None) -> Self:
        """With `column`, that one is the system's score, and the others are left out."""
        counted, rows = _align(table, key)
        first = np.ones(len(rows), bool)
        if (
            key.table.has(PATH_COLUMN)
            and names_speakers(key.table)
            and (key.verifies or names_speakers(table))
        ):
            first = TrialNames(key.table).first_rows(counted)
        labels, decisions = key.labels.at(counted), _decisions(table).at(rows)
        names = (
            ([column_name(column)], (), ())
            if column
            else (JOINT_SCORE, SPEAKER_SCORE, BONAFIDE_SCORE)
        )
        (joint, speaker, bonafide), unscored = read_scores(table, names, rows)
        per_recording = not first.all() and table.has(PATH_COLUMN) and not names_speakers(table)
        if bonafide is None and (per_recording or not labels.where(Label.TARGET.__eq__).any()):
            joint, bonafide = None, joint
        attacks = key.attacks.at(counted)
        return cls(
            *(table.path, counted, labels, attacks, decisions, first),
            *(joint, speaker, bonafide, unscored),
        )

    @property
    def system(self) -> Floats | None:
        """The score that accepts a claimed speaker. A detector alone has none."""
        found = self.speaker if self.joint is None else self.joint
        return found if self.having(Label.TARGET).any() else None

    def detector_alone(self) -> Self:
        if self.system is None:
            return self
        return replace(self, joint=None, speaker=None, decisions=Coded.empty(len(self.unscored)))

    def having(self, label: Label) -> Flags:
        return self.labels.where(label.__eq__)

    def decided(self, decision: Decision) -> Flags:
        return self.decisions.where(decision.__eq__)


def read_scores(
    table: Table, columns: Sequence[Sequence[str]], rows: Integers
) -> tuple[list[Floats | None], Flags]:
    """Read these rows of some columns, each of which has one of several names.

    A retry is minus infinity, which nothing accepts. But an inconclusive one keeps its score,
    since it was judged and only fell between two thresholds. The flags select the retries that
    have no score in any of the columns.
    """
    retries = _decisions(table).where(Decision.RETRY.__eq__)[rows]
    judged = table.coded(["reasons"]).where(lambda cell: Reason.INCONCLUSIVE in letters(cell))[rows]
    unscored, found = retries.copy(), list[Floats | None]()
    # Picking every row would only copy the column.
    whole = len(rows) == len(table) and (rows[1:] > rows[:-1]).all()
    for names in columns:
        cells = table.find(names)
        # ASVspoof 5 fills a column that a system does not have with dashes.
        if cells is None or (cells[0] == "-" and cells.is_blank):
            found.append(None)
            continue
        if cells.holds(",") and cells.holds("."):
            # Beside 0.5, a spreadsheet's 1,204 is more likely a thousand than one.
            row = next(row for row, cell in enumerate(cells) if "," in cell)
            raise InputError(
                f"{table.where(row)}: the score {cells[row]!r} has a comma, and the column "
                "has points too. Use one decimal mark, and no separator for thousands."
            )
        values = _numbers(cells, len(table))[slice(None) if whole else rows]
        if len(bad := np.unique(rows[~np.isfinite(values) & ~retries])):
            more = f" Nor are {len(bad) - 1} more, as on line {table.lines[bad[-1]]}."
            raise InputError(
                f"{table.where(bad[0])}: the score {cells[bad[0]]!r} is not a finite number."
                + more * (len(bad) > 1)
            )
        unscored &= np.isnan(values)
        values[retries & ~(judged & np.isfinite(values))] = -np.inf
        found.append(values)
    return found, unscored


def check_same_labels(table: Table, key: Key) -> None:
    """Raise an error if a table has labels of its own that contradict the key's."""
    if table is key.table or not table.has(LABEL_COLUMN):
        return
    counted, rows = _align(table, key)
    own, keyed = read_labels(table).at(rows), key.labels.at(counted)
    differ = np.zeros(len(rows), bool)
    # Targets and strangers are both bona fide.
    both_verify = key.verifies and Label.TARGET in own.values
    for label in (Label.SPOOF, Label.TARGET) if both_verify else (Label.SPOOF,):
        differ |= own.where(label.__eq__) != keyed.where(label.__eq__)
    if differ.any():
        at = int(differ.argmax())
        other = key.table.where(np.flatnonzero(counted)[at])
        raise InputError(f"{table.where(rows[at])}: this trial has another label in {other}.")


def _align(table: Table, key: Key) -> tuple[Flags, Integers]:
    """Select the key's rows that count, and find the table's row for each."""
    rows, counted = _match(table, key), key.wanted
    if key.subset is not None and not key.table.has(SUBSET_COLUMN):
        if not table.has(SUBSET_COLUMN):
            _log.warning("%s has no column `subset`, so all of its rows count.", table.path)
        counted = in_subset(table, key.subset)[rows]
    return counted, rows[counted]


def _match(table: Table, key: Key) -> Integers:
    """The table's row for each of the key's."""
    keyed = key.table
    by_speaker = names_speakers(table) and names_speakers(keyed)
    if table is keyed or not (table.has(PATH_COLUMN) and keyed.has(PATH_COLUMN)):
        if table is not keyed:
            _check_same_order(table, keyed)
        if table.has(PATH_COLUMN):
            TrialNames(table, names_speakers(table)).check_distinct()
        return np.arange(len(table), dtype=np.int32)
    # A detector's one score for a recording serves each trial that a verifier's key has of it.
    TrialNames(keyed, by_speaker or key.verifies).check_distinct()
    rows = find_trials(keyed, table, by_speaker=by_speaker)
    unknown = np.ones(len(table), bool)
    unknown[rows[rows != ABSENT]] = False
    if unknown.any():
        raise TrialNames(table, by_speaker).fault(unknown, f"is not in {keyed.path}")
    if (lacking := key.wanted & (rows == ABSENT)).any():
        raise TrialNames(keyed, by_speaker).fault(lacking, f"is not in {table.path}")
    return rows


def _check_same_order(table: Table, key: Table) -> None:
    """The verifier's scores of 2019 name no files, but stand in the order of their key."""
    own, keyed = table.coded(LABEL_COLUMN), key.coded(LABEL_COLUMN)
    if own.values != keyed.values or not np.array_equal(own.codes, keyed.codes):
        unnamed, other = (key, table) if table.has(PATH_COLUMN) else (table, key)
        raise InputError(
            f"{unnamed.path} needs a `path` column, since it does not have the labels of "
            f"{other.path} in the same order."
        )


def _decisions(table: Table) -> Coded:
    written = table.coded(["decision"])
    return Coded(list(map(letters, written.values)), written.codes)


def _numbers(column: Column, count: int) -> Floats:
    """NaN where a cell is no number."""
    values, start = np.empty(count), 0
    for cells in column.blocks():
        block = slice(start, start + len(cells))
        start = block.stop
        try:
            values[block] = np.array(cells, float)
        except ValueError:
            values[block] = list(map(_as_typed, cells))
    return values


def _as_typed(cell: str) -> float:
    try:
        return float(
            unicodedata.normalize("NFKC", cell).replace(",", ".").replace("\N{MINUS SIGN}", "-")
        )
    except ValueError:
        return math.nan
