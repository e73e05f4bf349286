"""The score and key files of the ASVspoof challenges, which have no header."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path

from bonavox.errors import InputError
from bonavox.evaluation.json_results import parse_results
from bonavox.evaluation.labels import is_label
from bonavox.evaluation.tables import (
    LABEL_COLUMN,
    PATH_COLUMN,
    Block,
    Table,
    find_header,
    line_blocks,
    open_lines,
    parse_table,
    split_columns,
)

SCORE_LAYOUTS = (
    "path score",
    "system label score",  # The organisers' verifier of 2019
    "speaker path score",
    "path system label score",
    "speaker path system label score",  # SASV 2022
)
KEY_LAYOUTS = (
    "path label",
    "speaker path system label",  # 2015, and the verification keys of 2019
    "speaker path - system label",  # 2019
    "path label speaker text - system -",  # 2017, with the playback device as the attack
    "speaker path - - system label - subset",  # 2021 LA
    "speaker path - - - - - system label -",  # ASVspoof 5
    "speaker path - - - - - system - label - subset",  # 2021 PA, likewise
    "speaker path - - system label - subset - - - - -",  # 2021 DF
)


def read_listing(path: Path, needed: tuple[str, ...], layouts: tuple[str, ...]) -> Table:
    """Read a table with a header, results in JSON, or one of these layouts.

    A layout is known by its width and its labels.
    """
    with open_lines(path) as (head, lines):
        first = next(line for line in head if not line.isspace())
        if first.lstrip().startswith(("{", "[{")) or first.strip() == "[":
            return parse_results(path, lines, needed)
        if (header := find_header(head, needed, PATH_COLUMN + LABEL_COLUMN)) is not None:
            return parse_table(path, lines, *header)
        cells = first.split()
        names = next((names for names in map(str.split, layouts) if _fits(names, cells)), None)
        if names is None:
            raise InputError(
                f"{path} needs a header row with `path` and `{needed[0]}`, or the columns of an "
                "ASVspoof file, separated by spaces."
            )
        kept = [name.strip("-") for name in names]
        return Table.from_blocks(path, kept, _blocks(path, lines, len(names)))


def _blocks(path: Path, lines: Iterator[str], width: int) -> Iterator[Block]:
    numbers: Sequence[int]
    for numbers, block in line_blocks(lines):
        if any(map(str.isspace, block)):
            numbers = [n for n, line in zip(numbers, block, strict=True) if not line.isspace()]
            block = list(filterfalse(str.isspace, block))
        if not block:
            continue
        if len(columns := split_columns(block, None)) != width:
            odd = next((n for n, line in enumerate(block) if len(line.split()) != width), 0)
            raise InputError(
                f"{path}, line {numbers[odd]}: this line does not have {width} columns."
            )
        yield numbers, columns


def _fits(names: list[str], cells: list[str]) -> bool:
    return len(names) == len(cells) and (
        "label" not in names or is_label(cells[names.index("label")])
    )
