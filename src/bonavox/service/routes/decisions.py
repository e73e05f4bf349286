"""Challenges, verification, search and the check for fakes."""

import asyncio
import io
import time
import wave
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Response

from bonavox import screening
from bonavox._common.prompts import PromptKind
from bonavox._common.scopes import Scope
from bonavox.audio import SAMPLE_RATE, Recording
from bonavox.plots.overview import Spectrogram, overview
from bonavox.results import Challenge, Result
from bonavox.service.context import BINARY_BODY, Audio, Caller, Name, Parts, Verifier, needs

router = APIRouter(tags=["decisions"])

_PACE_SECONDS = 0.1

Checker = Annotated[Caller, Depends(needs(Scope.CHECK))]


@dataclass(frozen=True)
class Checked(Result):
    spectrogram: Spectrogram | None = None


@dataclass(frozen=True)
class KeyInfo:
    name: str
    scopes: list[Scope]


@asynccontextmanager
async def even_pace(wanted: bool = True, seconds: float = _PACE_SECONDS) -> AsyncIterator[None]:
    """Answer on a coarse beat, which blurs the little time that an enrolled name adds."""
    started = time.monotonic()
    yield
    if wanted:
        await asyncio.sleep(-(time.monotonic() - started) % seconds)


async def _challenge(
    caller: Verifier,
    challenge: Annotated[str | None, Query(description="The id of the challenge answered.")] = None,
) -> str | None:
    if challenge is None:
        caller.require(Scope.PASSIVE, hint=" Ask for a challenge, and send its id as `challenge`.")
    return challenge


@router.get("/key", tags=["keys"])
def describe_key(caller: Annotated[Caller, Depends(needs())]) -> KeyInfo:
    """The caller's own name and scopes."""
    return KeyInfo(caller.key.name, sorted(caller.key.scopes))


@router.post("/speakers/{name}/challenges", status_code=201)
async def issue_challenge(
    caller: Verifier, name: Name, kind: PromptKind | None = None
) -> Challenge:
    """Random words for this speaker to say, once and soon. Only `passive` keys may pick digits."""
    if kind == "digits" and caller.auth.settings.challenge_kind != "digits":
        caller.require(Scope.PASSIVE, hint=" Digits can be spliced, so ask for words.")
    async with even_pace(caller.discreet):
        return await asyncio.to_thread(
            caller.auth.challenge, name, kind=kind, discreet=caller.discreet
        )


@router.post("/speakers/{name}/verify", openapi_extra=BINARY_BODY)
async def verify(
    caller: Verifier,
    service: Parts,
    name: Name,
    challenge: Annotated[str | None, Depends(_challenge)],
    audio: Audio,
) -> Result:
    """Is this that speaker, genuine, saying the challenge? Only `passive` keys may leave it out."""
    auth = service.counting("verify", caller.auth)

    def work(recording: Recording) -> Result:
        return auth.verify(name, recording, challenge=challenge, discreet=caller.discreet)

    async with even_pace(caller.discreet):
        return await audio.judge(work)


@router.post("/identify", openapi_extra=BINARY_BODY)
async def identify(
    caller: Annotated[Caller, Depends(needs(Scope.IDENTIFY, Scope.PASSIVE))],
    service: Parts,
    audio: Audio,
) -> Result:
    """Which enrolled speaker is this, if any?"""
    return service.metrics.count("identify", await audio.judge(caller.auth.identify))


@router.post("/check", openapi_extra=BINARY_BODY)
async def check(
    caller: Checker, service: Parts, audio: Audio, spectrogram: bool = False
) -> Checked:
    """Is the speech genuine, and if not, where?"""

    def work(recording: Recording) -> Checked:
        result = screening.check(recording, settings=caller.auth.settings)
        return Checked(
            **vars(result), spectrogram=overview(recording.mono()) if spectrogram else None
        )

    checked = await audio.judge(work)
    service.metrics.count("check", checked)
    return checked


class Wav(Response):
    media_type = "audio/wav"


@router.post("/playback", openapi_extra=BINARY_BODY, response_class=Wav)
async def playback(_: Checker, audio: Audio) -> Wav:
    """The recording as Bonavox decodes it, in a 16 kHz mono WAV file that any browser plays."""
    return Wav(await audio.judge(_as_wav))


def _as_wav(recording: Recording) -> bytes:
    samples, file = recording.mono(), io.BytesIO()
    peak = max(1.0, float(np.abs(samples).max(initial=0)))
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        wav.writeframes((samples * (32767 / peak)).astype("<i2").tobytes())
    return file.getvalue()
