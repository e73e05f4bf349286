"""Read what `check --json` prints, one result a line, as a table."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bonavox.errors import InputError
from bonavox.evaluation.columns import BETWEEN_CELLS
from bonavox.evaluation.tables import Block, Table, line_blocks

_FIELDS = ("path", "speaker", "label", "system", "source", "subset", "decision", "reasons")


def parse_results(path: Path, lines: Iterator[str], scores: Sequence[str]) -> Table:
    """A file that could not be read is a retry. A field that no line fills gets no column."""
    names = list(dict.fromkeys([*_FIELDS, *scores]))

    def blocks() -> Iterator[Block]:
        for numbers, block in line_blocks(lines):
            rows = {
                number: _cells(line, names, f"{path}, line {number}")
                for number, line in zip(numbers, block, strict=True)
                if not line.isspace()
            }
            yield list(rows), list(zip(*rows.values(), strict=True))

    table = Table.from_blocks(path, names, blocks())
    return replace(
        table, cells={n: cells for n, cells in table.cells.items() if not cells.is_blank}
    )


def _cells(line: str, names: Sequence[str], where: str) -> list[str]:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        result = None
    if not isinstance(result, dict):
        raise InputError(
            f"{where}: this is not one whole JSON object. Each result needs a line of its own, "
            "as `check --json` prints it, without the notes from standard error."
        )
    if result.get("error"):
        if not result.get("path"):
            raise InputError(f"{where}: the command that wrote this failed: {result['error']}")
        result["decision"] = "retry"
    cells = [_text(result.get(name)) for name in names]
    if BETWEEN_CELLS in "".join(cells):
        raise InputError(f"{where}: a field holds a null character.")
    return cells


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)
