"""Twilio Media Streams."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, WebSocket
from pydantic import Base64Bytes, Field

from bonavox.audio.live import Encoding
from bonavox.service.context import Parts, Service, decoded
from bonavox.service.telephony.access import is_signed, public_address
from bonavox.service.telephony.failures import BrokenStreamError, FrameError, refusal
from bonavox.service.telephony.settings import Connector
from bonavox.service.telephony.sockets import Message, Stream, accepted, parse

router = APIRouter()

_CALLER = "inbound"


class _Format(Message):
    encoding: Literal["audio/x-mulaw"]
    sample_rate: int
    channels: Literal[1]


class _Start(Message):
    tracks: list[str]
    media_format: _Format


class _Media(Message):
    track: str
    timestamp: Annotated[int, Field(ge=0, lt=2**32)]
    """In milliseconds."""
    payload: Base64Bytes


class _Event(Message):
    event: str
    start: _Start | None = None
    media: _Media | None = None


@router.websocket("/twilio/{call_id}")
async def twilio(socket: WebSocket, service: Parts, call_id: str) -> None:
    """Twilio signs the address alone, so that holds the call's id, which opens only once."""
    _check_signature(socket, service)
    async with accepted(socket, service, Connector.TWILIO) as stream:
        start = await _start(stream)
        async with service.calls.open(
            decoded(call_id),
            source=Connector.TWILIO,
            encoding=Encoding.MU_LAW,
            sample_rate=start.media_format.sample_rate,
            announced=True,
        ) as call:
            async for frame in stream.frames():
                message = parse(_Event, frame)
                if message.event == "stop":
                    return
                if message.media and message.media.track == _CALLER:
                    await call.feed(message.media.payload, timestamp=message.media.timestamp / 1000)
            raise BrokenStreamError


async def _start(stream: Stream) -> _Start:
    message = parse(_Event, await stream.next())
    if message.event == "connected":
        message = parse(_Event, await stream.next())
    if message.start is None:
        raise FrameError("The stream did not begin with `start`.")
    if _CALLER not in message.start.tracks:
        raise FrameError('The stream lacks the caller. Give it track="inbound_track".')
    return message.start


def _check_signature(socket: WebSocket, service: Service) -> None:
    host, target = public_address(socket, service)
    # Twilio is known to sign with or without the port, and with or without a last slash.
    bare = re.sub(r":\d+$", "", host)
    hosts = {host, bare, f"{bare}:443"}
    urls = (f"wss://{one}{target}{slash}" for one in hosts for slash in ("", "/"))
    keys = (token.encode() for token in service.settings.twilio_auth_tokens)
    stronger = "HMAC_SHA256" in socket.headers.get("x-twilio-webhooks-signature-settings", "")
    signature = socket.headers.get("x-twilio-signature", "")
    if not is_signed(signature, urls, keys, "sha256" if stronger else "sha1"):
        raise refusal(
            Connector.TWILIO,
            "X-Twilio-Signature is missing or does not match. Check BONAVOX_TWILIO_AUTH_TOKENS "
            "and, behind a proxy, BONAVOX_PUBLIC_URL.",
        )
