"""Columns of text that take no more memory than they do on disk."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice, pairwise
from typing import Self

import numpy as np

from bonavox._common.arrays import Flags, Integers

BETWEEN_CELLS = "\0"


class Column:
    """Cells, joined in blocks. A string for each cell would take about 60 bytes more."""

    def __init__(self) -> None:
        # One large buffer goes back to the system when it is freed. Many small ones would not.
        self._bytes, self._ends = bytearray(), [0]

    def extend(self, cells: Sequence[str]) -> None:
        """Add a block of at least one cell. No cell may hold `BETWEEN_CELLS`."""
        # A path that is not valid in the system's encoding comes with surrogates.
        self._bytes += BETWEEN_CELLS.join(cells).encode(errors="surrogatepass")
        self._ends.append(len(self._bytes))

    def texts(self) -> Iterator[str]:
        """Each block, with its cells still joined."""
        for start, end in pairwise(self._ends):
            yield self._bytes[start:end].decode(errors="surrogatepass")

    def blocks(self) -> Iterator[list[str]]:
        return (text.split(BETWEEN_CELLS) for text in self.texts())

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())

    def __getitem__(self, row: int) -> str:
        return next(islice(self, row, None))

    @cached_property
    def as_list(self) -> list[str]:
        return list(self)

    def holds(self, character: str) -> bool:
        return character.encode() in self._bytes

    @property
    def has_gaps(self) -> bool:
        """Whether any cell is empty."""
        edge = BETWEEN_CELLS
        return any(2 * edge in f"{edge}{text}{edge}" for text in self.texts())

    @property
    def is_blank(self) -> bool:
        """Whether every cell is empty or a dash."""
        return not any(text.strip(f"-{BETWEEN_CELLS}") for text in self.texts())


@dataclass(frozen=True)
class Coded:
    """A column with few distinct values, as their numbers."""

    values: list[str]
    codes: Integers

    @classmethod
    def of(cls, column: Column) -> Self:
        numbers, blocks = defaultdict[str, int](count().__next__), []
        for cells in column.blocks():
            codes = np.fromiter(map(numbers.__getitem__, cells), int, len(cells))
            blocks.append(codes.astype(np.min_scalar_type(len(numbers))))
        return cls(list(numbers), np.concatenate(blocks))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls([""], np.zeros(rows, np.uint8))

    def at(self, rows: Integers | Flags) -> Self:
        return type(self)(self.values, self.codes[rows])

    def where(self, wanted: Callable[[str], bool]) -> Flags:
        return np.array(list(map(wanted, self.values)), bool)[self.codes]
