"""Find the same trials in two tables, though their paths may start in different folders."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from bonavox._common.arrays import Flags, Integers
from bonavox.errors import InputError
from bonavox.evaluation.columns import BETWEEN_CELLS, Column
from bonavox.evaluation.tables import PATH_COLUMN, SPEAKER_COLUMN, Table

ABSENT = -1
_NAMED = 5
# These work on a whole block of joined cells.
_SUFFIX = re.compile(r"\.\d?[A-Za-z][A-Za-z\d]{1,4}(?=\0|$)")
_THIS_FOLDER = re.compile(r"(?<![^\0/])\./")


@dataclass(frozen=True)
class TrialNames:
    """The names of a table's trials: their paths, and with `by_speaker` their speakers too."""

    table: Table
    by_speaker: bool = False
    without_suffix: bool = False

    @cached_property
    def paths(self) -> Column:
        return self.table.require(PATH_COLUMN)

    @property
    def depth(self) -> int:
        """The most folders in any path."""
        if not (self.paths.holds("/") or self.paths.holds("\\")):
            return 0
        return max(path.count("/") for path in chain.from_iterable(self._paths(0)))

    def hashes(self, dropped_folders: int = 0) -> Iterator[Integers]:
        """64 bits for each trial, block by block. They sort much faster than text does."""
        speakers = self._speakers.blocks() if self._speakers else None
        for paths in self._paths(dropped_folders):
            names = zip(next(speakers), paths, strict=True) if speakers else paths
            yield np.fromiter(map(hash, names), np.int64, len(paths))

    def first_rows(self, among: Flags) -> Flags:
        """Of the rows `among`, select the first that has each name."""
        return _first_of_each(np.concatenate(list(self.hashes()))[among])

    def check_distinct(self) -> None:
        hashes = np.concatenate(list(self.hashes()))
        hashes.sort()
        if (hashes[1:] == hashes[:-1]).any():
            raise self.fault(~self.first_rows(np.ones(len(self.table), bool)), "is listed twice")

    def fault(self, rows: Flags, what: str) -> InputError:
        """An error that says `what` of the first of these rows, and names a few more."""
        found = np.flatnonzero(rows)
        first, *more = map(self.name, found[:_NAMED].tolist())
        likewise = f" (likewise {', '.join(more)}; {len(found)} in all)" if more else ""
        return InputError(f"{self.table.where(found[0])}: {first} {what}{likewise}.")

    def name(self, row: int) -> str:
        return f"{self._speakers[row]} {self.paths[row]}" if self._speakers else self.paths[row]

    @property
    def _speakers(self) -> Column | None:
        return self.table.find(SPEAKER_COLUMN) if self.by_speaker else None

    def _paths(self, dropped_folders: int) -> Iterator[list[str]]:
        for written in self.paths.texts():
            text = unicodedata.normalize("NFC", written).replace("\\", "/")
            text = _THIS_FOLDER.sub("", text) if "./" in text else text
            paths = (_SUFFIX.sub("", text) if self.without_suffix else text).split(BETWEEN_CELLS)
            yield [p.split("/", dropped_folders)[-1] for p in paths] if dropped_folders else paths


def names_speakers(table: Table) -> bool:
    speakers = table.find(SPEAKER_COLUMN)
    return speakers is not None and not speakers.is_blank


def find_trials(sought: Table, listed: Table, *, by_speaker: bool) -> Integers:
    """For each row of `sought`, the row of `listed` that has the same trial, or `ABSENT`.

    Two paths are the same if one ends in the other, and the longest such ending wins. Suffixes
    do not count where one table has none, as in the keys of ASVspoof.
    """
    suffixed = [bool(_SUFFIX.search(TrialNames(table).name(0))) for table in (sought, listed)]
    ours, theirs = (
        TrialNames(table, by_speaker, has_suffix and not all(suffixed))
        for table, has_suffix in zip((sought, listed), suffixed, strict=True)
    )
    theirs.check_distinct()
    rows = np.full(len(sought), ABSENT, np.int32)
    _look_up(rows, ours, 0, theirs, 0)
    if (rows != ABSENT).all():
        return rows
    for own, other in chain(
        ((dropped, 0) for dropped in range(1, ours.depth + 1)),
        ((0, dropped) for dropped in range(1, theirs.depth + 1)),
    ):
        if (rows == ABSENT).any():
            _look_up(rows, ours, own, theirs, other)
    found = rows != ABSENT
    shared = np.zeros(len(rows), bool)
    shared[found] = ours.first_rows(found) & ~_first_of_each(rows[found])
    if shared.any():
        other_name = ours.name(int(np.argmax(rows == rows[shared.argmax()])))
        raise ours.fault(shared, f"cannot be told from {other_name} by the paths in {listed.path}")
    return rows


def _look_up(rows: Integers, ours: TrialNames, own: int, theirs: TrialNames, other: int) -> None:
    """Fill in the absent `rows`, with `own` and `other` leading folders dropped from each side."""
    hashes = np.concatenate(list(theirs.hashes(other)))
    order = np.argsort(hashes).astype(np.int32)
    hashes.sort()
    start = 0
    for block in ours.hashes(own):
        places, known = np.searchsorted(hashes[:-1], block), rows[start : start + len(block)]
        hits = (hashes[places] == block) & (known == ABSENT)
        after = np.minimum(places + 1, len(hashes) - 1)
        if (twice := hits & (after > places) & (hashes[after] == block)).any():
            row = int(twice.argmax())
            one, another = (theirs.name(int(order[at[row]])) for at in (places, after))
            raise ours.fault(
                np.arange(len(rows)) == start + row,
                f"could be {one} or {another} in {theirs.table.path}",
            )
        known[hits] = order[places[hits]]
        start += len(block)


def _first_of_each(values: Integers) -> Flags:
    order = np.argsort(values, kind="stable")
    ordered, first = values[order], np.ones(len(values), bool)
    first[order[1:]] = ordered[1:] != ordered[:-1]
    return first
