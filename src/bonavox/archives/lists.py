"""Read a list of recordings to enroll."""

import re
from dataclasses import dataclass
from pathlib import Path

from bonavox._common.names import canonical_name
from bonavox.authenticator.registry import canonical_consent
from bonavox.errors import InputError
from bonavox.evaluation.tables import PATH_COLUMN, SPEAKER_COLUMN, check_root, read_table

_SIDES = {"left": 1, "right": 2}
# A spreadsheet may save a whole number with decimals.
_WHOLE_NUMBER = re.compile(r"(\d{1,3})([.,]0+)?", re.ASCII)
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+", re.ASCII)


@dataclass(frozen=True)
class ListedRecording:
    line: int
    speaker: str
    path: Path
    channel: int | None
    consent: str | None


def read_list(
    path: Path, root: Path, *, channel: int | None, consent: str | None
) -> list[ListedRecording]:
    """Check every row before any is used. `channel` and `consent` stand in for empty cells."""
    table = read_table(path, SPEAKER_COLUMN, PATH_COLUMN)
    names, files = table.column(SPEAKER_COLUMN, required=True), table.files(root)
    channels, consents = table.column(["channel"]), table.column(["consent"])
    rows = []
    for index, line in enumerate(table.lines):
        try:
            agreed = consents[index] or consent
            own = _channel(channels[index]) if channels[index] else channel
            name, agreed = _name(names[index]), agreed and canonical_consent(agreed)
        except InputError as error:
            raise InputError(f"{table.where(index)}: {error}") from None
        rows.append(ListedRecording(line, name, files[index], own, agreed))
    check_root(files)
    return rows


def _name(cell: str) -> str:
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise InputError(
            f"The speaker {cell} is a long number that a spreadsheet has rounded, which would make "
            "one speaker of many. Save that column as text."
        )
    return canonical_name(cell)


def _channel(cell: str) -> int:
    number = _WHOLE_NUMBER.fullmatch(cell)
    if channel := int(number[1]) if number else _SIDES.get(cell.lower()):
        return channel
    raise InputError(
        f"The channel {cell!r} must be a number from 1, `left` or `right`, or be left empty."
    )
