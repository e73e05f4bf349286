"""Asterisk's WebSocket channel."""

from typing import Literal

from fastapi import APIRouter, WebSocket

from bonavox.audio.live import Encoding
from bonavox.service.context import Parts
from bonavox.service.telephony.access import KeyHolder
from bonavox.service.telephony.failures import FrameError
from bonavox.service.telephony.settings import Connector
from bonavox.service.telephony.sockets import Message, accepted, parse

router = APIRouter()

LINEAR_RATES = {
    "slin": 8000,
    "slin12": 12_000,
    "slin16": 16_000,
    "slin24": 24_000,
    "slin32": 32_000,
    "slin44": 44_100,
    "slin48": 48_000,
    "slin96": 96_000,
}
_FORMATS = {
    "ulaw": (Encoding.MU_LAW, 8000),
    "alaw": (Encoding.A_LAW, 8000),
    **{name: (Encoding.PCM, rate) for name, rate in LINEAR_RATES.items()},
}


class _MediaStart(Message):
    event: Literal["MEDIA_START"]
    channel_id: str
    format: str


@router.websocket("/asterisk")
async def asterisk(
    socket: WebSocket, caller: KeyHolder, service: Parts, call_id: str = "", speaker: str = ""
) -> None:
    async with accepted(socket, service, Connector.ASTERISK) as stream:
        start = _media_start(await stream.next())
        if start.format not in _FORMATS:
            raise FrameError("The codec is not ulaw, alaw or slin. Dial with c(slin).")
        await stream.relay(caller, call_id or start.channel_id, *_FORMATS[start.format], speaker)


def _media_start(frame: str | bytes) -> _MediaStart:
    """Read the first message, which is JSON or else `MEDIA_START key:value …`."""
    if isinstance(frame, bytes) or frame.startswith("{"):
        return parse(_MediaStart, frame)
    event, *pairs = frame.split(" ")
    return parse(_MediaStart, dict(pair.partition(":")[::2] for pair in pairs) | {"event": event})
