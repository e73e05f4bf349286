"""Find names by a part of them."""

import re

from sqlalchemy import ColumnElement, true

from bonavox.store.session import Session


def contains(session: Session, column: ColumnElement[str], part: str | None) -> ColumnElement[bool]:
    """Whether the column holds that text, in any letter case.

    The pattern lists both cases of each letter, since the databases may know only those of ASCII.
    """
    if not part:
        return true()
    if session.on_postgres:
        pattern = "".join(_in_any_case(letter) or re.escape(letter) for letter in part)
        return column.regexp_match(pattern)
    pattern = "".join(_in_any_case(letter) or _escape_for_glob(letter) for letter in part)
    return column.bool_op("GLOB")(f"*{pattern}*")


def _in_any_case(letter: str) -> str | None:
    spellings = {letter, letter.lower(), letter.upper(), letter.casefold()}
    single = sorted(spelling for spelling in spellings if len(spelling) == 1)
    return f"[{''.join(single)}]" if len(single) > 1 else None


def _escape_for_glob(letter: str) -> str:
    return f"[{letter}]" if letter in "*?[" else letter
