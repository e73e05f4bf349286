"""A key: the table that says which trials count, and what each of them is."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bonavox._common.arrays import Flags
from bonavox.errors import InputError
from bonavox.evaluation.columns import Coded
from bonavox.evaluation.labels import Label, parse_label
from bonavox.evaluation.layouts import KEY_LAYOUTS, read_listing
from bonavox.evaluation.tables import ATTACK_COLUMN, LABEL_COLUMN, Table

_log = logging.getLogger(__name__)

SUBSET_COLUMN = ("subset",)
_MAX_LISTED = 10


@dataclass(frozen=True)
class Key:
    """Each array has one entry for each row of the table."""

    table: Table
    subset: str | None
    wanted: Flags
    labels: Coded
    attacks: Coded

    @classmethod
    def choose(cls, file: Path | None, scores: list[Table], subset: str | None) -> Self:
        """Read the key in this file, or else take the longest table of scores that has labels."""
        if file is not None:
            table = read_listing(file, LABEL_COLUMN, KEY_LAYOUTS)
        else:
            table = max(scores, key=lambda table: table.has(LABEL_COLUMN) * len(table))
        if not table.has(LABEL_COLUMN):
            raise InputError(f"{table.path} has no `label` column. Give the labels with --key.")
        wanted = in_subset(table, subset)
        return cls(table, subset, wanted, read_labels(table), table.coded(ATTACK_COLUMN))

    @property
    def verifies(self) -> bool:
        """Whether its trials claim speakers, so that one recording may be in several."""
        return Label.TARGET in self.labels.values


def read_labels(table: Table) -> Coded:
    coded = table.coded(LABEL_COLUMN)
    places = (table.where(int(np.argmax(coded.codes == code))) for code in range(len(coded.values)))
    return Coded(list(map(parse_label, coded.values, places)), coded.codes)


def in_subset(table: Table, subset: str | None) -> Flags:
    """Select the rows of a subset.

    The default is every row, but for an ASVspoof 2021 key the rows that it is ranked by.
    """
    if not table.has(SUBSET_COLUMN):
        return np.ones(len(table), bool)
    subsets = table.coded(SUBSET_COLUMN)
    present = sorted({name.casefold() for name in subsets.values})
    others = [name for name in present if name != "eval"]
    as_in_2021 = all(name == "progress" or name.startswith("hidden") for name in others)
    if subset is None and "eval" in present and others and as_in_2021:
        subset = "eval"
        _log.warning("Only the subset `eval` of %s counts, as in ASVspoof 2021.", table.path)
    if subset is None:
        if present[1:]:
            _log.warning("All subsets of %s count. --subset picks one.", table.path)
        return np.ones(len(table), bool)
    if (sought := subset.strip().casefold()) not in present:
        listed = ", ".join(present[:_MAX_LISTED])
        raise InputError(f"{table.path} has no subset {subset!r}. It has: {listed}.")
    return subsets.where(lambda name: name.casefold() == sought)
