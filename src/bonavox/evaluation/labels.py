"""The labels of trials and recordings, under the names that people give them."""

import unicodedata
from enum import StrEnum

from bonavox.errors import InputError


class Label(StrEnum):
    TARGET = "target"
    NONTARGET = "nontarget"
    BONAFIDE = "bonafide"
    SPOOF = "spoof"


_SPELLINGS = {
    **{label.value: label for label in Label},
    **dict.fromkeys(["impostor", "imposter"], Label.NONTARGET),
    **dict.fromkeys(["genuine", "real", "human"], Label.BONAFIDE),
    **dict.fromkeys(["fake", "clone", "synthetic"], Label.SPOOF),
}


def letters(text: str) -> str:
    """A typed word, without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text).lower()))


def find_label(text: str) -> Label | None:
    return _SPELLINGS.get(letters(text))


def is_label(text: str) -> bool:
    return find_label(text) is not None


def parse_label(text: str, where: str) -> Label:
    if (label := find_label(text)) is None:
        raise InputError(f"{where}: the label {text!r} is none of {', '.join(Label)}.")
    return label
