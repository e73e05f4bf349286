"""Read and write delimited tables: protocols, scores, keys and manifests."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from operator import indexOf
from pathlib import Path
from typing import Self

import numpy as np

from bonavox._common.arrays import Integers
from bonavox.errors import InputError
from bonavox.evaluation.columns import BETWEEN_CELLS, Coded, Column

MAX_TABLE_BYTES = 2**30
_MAX_TITLE_LINES = 20
_BLOCK_LINES = 4096
_SEPARATORS = "\t,;| "
# What a spreadsheet would run: a cell that starts like a formula, unless it is a number or a dash.
_FORMULA = re.compile(r"'*(?![+-][\d.]*(e[+-]?\d+)?$)[=+@-]")

SPEAKER_COLUMN = ("speaker", "spk", "name")
PATH_COLUMN = ("path", "file", "filename")
LABEL_COLUMN = ("label", "key", "asv_label", "cm_label")
ATTACK_COLUMN = ("system", "attack")

Block = tuple[Sequence[int], Sequence[Sequence[str]]]
"""Some rows of a table: the line on which each ends, and their cells, column by column."""


@dataclass(frozen=True)
class Table:
    path: Path
    cells: dict[str, Column]
    """Column by column, under names in lower case."""
    lines: Integers
    """The line of the file on which each row ends."""

    @classmethod
    def from_blocks(cls, path: Path, names: Sequence[str], blocks: Iterable[Block]) -> Self:
        """A column without a name is left out."""
        cells, lines = {name: Column() for name in names if name}, []
        for numbers, columns in (block for block in blocks if block[0]):
            lines.append(np.fromiter(numbers, np.int32, len(numbers)))
            for name, column in zip(names, columns, strict=True):
                if name:
                    cells[name].extend(column)
        if not lines:
            raise InputError(f"{path} has a header but no rows.")
        return cls(path, cells, np.concatenate(lines))

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self) -> Iterator[dict[str, str]]:
        for cells in zip(*self.cells.values(), strict=True):
            yield dict(zip(self.cells, cells, strict=True))

    def has(self, names: Iterable[str]) -> bool:
        return any(name in self.cells for name in names)

    def find(self, names: Iterable[str]) -> Column | None:
        """The column under the first of these names that the table has."""
        return next((self.cells[name] for name in names if name in self.cells), None)

    def column(self, names: Sequence[str], *, required: bool = False) -> list[str]:
        """The cells under the first of these names that the table has; otherwise empty ones."""
        found = self.require(names) if required else self.find(names)
        return found.as_list if found else [""] * len(self)

    def require(self, names: Sequence[str]) -> Column:
        """Find a column, and raise an error unless each of its cells is filled."""
        name = next((name for name in names if name in self.cells), names[0])
        found = self.cells.get(name)
        if found is None or found.has_gaps:
            row = indexOf(found, "") if found else 0
            raise InputError(f"{self.where(row)}: the {name} is missing.")
        return found

    def coded(self, names: Iterable[str]) -> Coded:
        found = self.find(names)
        return Coded.of(found) if found else Coded.empty(len(self))

    def files(self, root: Path) -> list[Path]:
        """Paths typed on Windows work everywhere."""
        return [root / cell.replace("\\", "/") for cell in self.column(PATH_COLUMN, required=True)]

    def where(self, index: int) -> str:
        return f"{self.path}, line {self.lines[index]}"


@contextmanager
def open_lines(path: Path) -> Iterator[tuple[list[str], Iterator[str]]]:
    """Open a text file once, so that it may be a pipe. Give its first lines, and all its lines."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 GiB for a table.")
        with path.open(encoding="utf-8-sig") as file:
            head = []
            for line in file:
                head.append(line)
                if not line.isspace():
                    break
            else:
                raise InputError(f"{path} is empty.")
            head += islice(file, _MAX_TITLE_LINES - 1)
            yield head, chain.from_iterable(_text_only(path, chain(head, file)))
    except UnicodeDecodeError:
        raise _not_text(path) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _text_only(path: Path, lines: Iterator[str]) -> Iterator[list[str]]:
    for _, block in line_blocks(lines):
        if BETWEEN_CELLS in "".join(block):
            raise _not_text(path)
        yield block


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")


def line_blocks(lines: Iterator[str]) -> Iterator[tuple[range, list[str]]]:
    """Some lines at a time, with their numbers."""
    first = 1
    while block := list(islice(lines, _BLOCK_LINES)):
        yield range(first, first + len(block)), block
        first += len(block)


def read_lines(path: Path) -> list[str]:
    with open_lines(path) as (_, lines):
        return list(lines)


def read_table(path: Path, *wanted: Sequence[str]) -> Table:
    """Read a table whose header has at least one name from each of the `wanted` groups.

    The header settles the separator, and anything above it is a title.
    """
    with open_lines(path) as (head, lines):
        if (found := find_header(head, *wanted)) is None:
            names = ", ".join(" or ".join(group) for group in wanted)
            raise InputError(f"{path} needs a header row with these columns: {names}.")
        return parse_table(path, lines, *found)


def find_header(head: list[str], *wanted: Sequence[str]) -> tuple[int, str] | None:
    """The header's line index and its separator."""
    for index, line in enumerate(head):
        for separator in _SEPARATORS:
            names = {column_name(cell.strip().strip('"')) for cell in line.split(separator)}
            if all(names.intersection(group) for group in wanted):
                return index, separator
    return None


def parse_table(path: Path, lines: Iterator[str], header_index: int, separator: str) -> Table:
    body = islice(lines, header_index, None)
    done, cells = next(_parse_rows(path, body, separator, header_index))
    header = [column_name(cell) for cell in cells]
    columns = [name for name in header if name]
    if len(set(columns)) < len(columns):
        raise InputError(f"{path} has two columns of the same name.")
    return Table.from_blocks(path, header, _blocks(path, body, separator, header, done))


def _parse_rows(
    path: Path, lines: Iterable[str], separator: str, done: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it ends, where `done` lines came before these."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield done + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {done + reader.line_num}: {error}.") from None


def _blocks(
    path: Path, body: Iterator[str], separator: str, header: list[str], done: int
) -> Iterator[Block]:
    while lines := list(islice(body, _BLOCK_LINES)):
        last = done + len(lines)
        if plain := _plain_columns(lines, separator, header):
            yield range(done + 1, last + 1), plain
            done = last
            continue
        rows = {}
        # A quoted cell may run on past the end of the block.
        for number, cells in _parse_rows(path, chain(lines, body), separator, done):
            if row := _cleaned(cells, header, f"{path}, line {number}"):
                rows[number] = row
            if number >= last:
                break
        done = number
        yield list(rows), list(zip(*rows.values(), strict=True))


def _cleaned(raw_cells: list[str], header: list[str], where: str) -> list[str]:
    """One cell for each column; or none, if this is an empty row or the header again."""
    cells = [_unquote(cell.strip()) for cell in raw_cells]
    if not any(cells) or (column_name(cells[0]) == header[0] and _is_header(cells, header)):
        return []
    if any(cells[len(header) :]):
        raise InputError(f"{where}: {len(cells)} cells under {len(header)} columns.")
    # macOS writes an accent as a character of its own, which would make two speakers of one.
    return [
        unicodedata.normalize("NFC", cell) if name in SPEAKER_COLUMN else cell
        for name, cell in zip_longest(header, cells[: len(header)], fillvalue="")
    ]


def _plain_columns(lines: list[str], separator: str, header: list[str]) -> list[list[str]]:
    """NumPy reads rows that need no cleaning four times as fast. Any others give nothing."""
    text = "".join(lines)
    if not text.isascii() or any(mark in text for mark in " \t\"'" if mark != separator):
        return []
    columns = split_columns(lines, separator) if text.strip() else []
    if len(columns) != len(header) or len(first := columns[0]) != len(lines):
        return []
    starts = "\n".join(["", *first, ""]).lower().replace("-", "_")
    return [] if "\n\n" in starts or f"\n{header[0]}\n" in starts else columns


def split_columns(lines: list[str], separator: str | None) -> list[list[str]]:
    """Split lines of text into columns, at the separator or else at white space.

    The result is empty unless all rows have the same width.
    """
    try:
        rows = np.loadtxt(lines, object, comments=None, delimiter=separator, ndmin=2)
    except ValueError:
        return []
    columns: list[list[str]] = rows.T.tolist()
    return columns


def check_root(files: Sequence[Path]) -> None:
    """Raise an error if every file is missing, which means that the root is wrong."""
    if not any(file.exists() for file in files):
        raise InputError(f"None of the files exists, such as {files[0]}. Check --root.")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> None:
    """Commas for `.csv`, otherwise tabs. The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            separator = "," if path.suffix.lower() == ".csv" else "\t"
            writer = csv.writer(file, delimiter=separator, lineterminator="\n")
            writer.writerow(map(_quote, columns))
            writer.writerows([_quote(row.get(name, "")) for name in columns] for row in rows)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _quote(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unquote(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def column_name(cell: str) -> str:
    return "_".join(cell.lower().replace("-", " ").split())


def _is_header(cells: list[str], header: list[str]) -> bool:
    """Joined files repeat their header."""
    return [column_name(cell) for cell in cells] == header
