"""Write and read a time within a recording, as minutes and seconds."""

import re

from bonavox.errors import InputError

_TIME = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):(?=[0-5]?\d(?!\d)))?(\d{1,9}(?:\.\d*)?|\.\d+)s?")


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def parse_clock(text: str) -> float:
    if (found := _TIME.fullmatch(text.strip())) is None:
        raise InputError(f"{text!r} is no time. Give seconds, such as 75.5, or 1:15.5 or 0:01:15.")
    hours, minutes, seconds = map(float, found.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
