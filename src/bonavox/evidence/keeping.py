"""Write the evidence of a voice as bytes, and read it back. It holds no audio."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter

from bonavox.audio import Quality
from bonavox.evidence.records import Evidence, Genuineness, Voice
from bonavox.features.fingerprint import Fingerprint
from bonavox.speaker.turns import Split
from bonavox.speaker.voiceprint import Voiceprint


@dataclass(frozen=True)
class _Clip:
    quality: Quality
    genuineness: Genuineness | None
    encoder_version: str
    voiceprints: dict[str, bytes]
    fingerprint: bytes
    split: Split
    thorough: bool


_CLIPS = TypeAdapter(
    list[_Clip], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


def pack_clips(clips: Sequence[Evidence]) -> bytes:
    return _CLIPS.dump_json(
        [
            _Clip(
                clip.quality,
                clip.genuineness,
                voice.encoder_version,
                {version: one.to_bytes() for version, one in voice.voiceprints.items()},
                voice.fingerprint.to_bytes(),
                voice.split,
                voice.thorough,
            )
            for clip in clips
            if (voice := clip.voice)
        ]
    )


def unpack_clips(content: bytes | None) -> list[Evidence]:
    return [
        Evidence(
            clip.quality,
            clip.genuineness,
            Voice(
                clip.encoder_version,
                {version: Voiceprint.from_bytes(one) for version, one in clip.voiceprints.items()},
                Fingerprint.from_bytes(clip.fingerprint),
                clip.split,
                clip.thorough,
            ),
        )
        for clip in _CLIPS.validate_json(content or b"[]")
    ]
