"""The sounds that the word recogniser tells apart, and the digits spelled in them."""

BLANK = 0
PHONES = (
    *("", "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G"),
    *("HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T"),
    *("TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
"""In the order of the network's outputs."""

_SPELLINGS = {
    "0": ("Z IH R OW", "Z IY R OW", "OW"),
    "1": ("W AH N",),
    "2": ("T UW",),
    "3": ("TH R IY",),
    "4": ("F AO R",),
    "5": ("F AY V",),
    "6": ("S IH K S",),
    "7": ("S EH V AH N",),
    "8": ("EY T",),
    "9": ("N AY N",),
}
DIGITS = {
    digit: [[PHONES.index(phone) for phone in spelling.split()] for spelling in spellings]
    for digit, spellings in _SPELLINGS.items()
}
