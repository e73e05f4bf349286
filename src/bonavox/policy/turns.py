"""Decide whether a recording holds more than one speaker.

Each limit is the share of single speakers that is given up, so it holds for any encoder.
"""

from bonavox.evidence.records import Voice
from bonavox.speaker.turns import LONG_SECONDS

# A second voice in a probe only weakens its match. In a voiceprint, it lets that person in.
_SHORT_REFUSED, _LONG_REFUSED, _LONG_KEPT_REFUSED = 0.005, 0.01, 0.018


def holds_several(voice: Voice) -> bool:
    # An enrollment needs several short clips, and would fail with any one of them.
    if voice.split.seconds < LONG_SECONDS:
        return voice.split.share < _SHORT_REFUSED
    return voice.split.share < (_LONG_KEPT_REFUSED if voice.thorough else _LONG_REFUSED)
