"""How often `check` was wrong on test speech, by the kind of channel."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from bonavox.evidence.examiner import Examiner
from bonavox.settings import Settings

CHANNEL_NAMES = {
    "clean": "Clean recording",
    "voice-note": "Voice note or app call (Opus)",
    "room": "Room with echo and noise",
    "landline": "Landline (μ-law)",
    "mobile": "Mobile line (AMR)",
    "gsm": "Old mobile line (GSM)",
}
_NARROWBAND_BY_CODEC = {"amrnb": "mobile", "gsm": "gsm", "gsm_ms": "gsm"}
_LOSSLESS = ("pcm_", "flac", "alac", "wavpack")
_DECIDING_SETTINGS = ("spoof_accept_rate", "min_bonafide_score", "replay_check", "detector")


class ChannelRates(BaseModel):
    """In per cent."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    genuine_flagged: float
    fakes_passed: float


class ErrorRates(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    detector: str
    genuine_recordings: int
    fake_recordings: int
    channels: dict[str, ChannelRates]

    @classmethod
    def load(cls) -> Self:
        text = Path(__file__).with_suffix(".toml").read_text("utf-8")
        return cls.model_validate(tomllib.loads(text))

    def hold_for(self, examiner: Examiner) -> bool:
        """Whether it runs the detector that was measured, as it was shipped."""
        usual = all(
            getattr(examiner.settings, name) == Settings.model_fields[name].default
            for name in _DECIDING_SETTINGS
        )
        refitted = examiner.adjustments.head(self.detector) is not None
        return usual and not refitted and examiner.detector.version == self.detector


def possible_channels(codecs: Iterable[str], *, narrowband: bool) -> list[str]:
    """The measured channels that a file may have come through, the likeliest first.

    A file shows only its last codec, so a mobile call that was saved as WAV looks like a landline.
    """
    codecs = list(codecs)
    if known := [_NARROWBAND_BY_CODEC[codec] for codec in codecs if codec in _NARROWBAND_BY_CODEC]:
        return known[:1]
    if narrowband:
        return ["landline", "mobile", "gsm"]
    if all(codec.startswith(_LOSSLESS) for codec in codecs):
        return ["clean", "voice-note", "room"]
    return ["voice-note", "clean", "room"]
