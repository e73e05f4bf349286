"""Genesys AudioHook, version 2, as a monitor that only listens."""

import asyncio
from contextlib import suppress
from typing import Any, Literal
from uuid import UUID

import numpy as np
from fastapi import APIRouter, WebSocket

from bonavox.audio.live import Encoding
from bonavox.errors import BonavoxError
from bonavox.service.context import Parts, Service
from bonavox.service.problems import to_problem
from bonavox.service.telephony.failures import BrokenStreamError, FrameError, report
from bonavox.service.telephony.settings import Connector
from bonavox.service.telephony.sockets import Message, Stream, accepted, parse

router = APIRouter()

_CALLER = "external"
_ENCODINGS = {"PCMU": (Encoding.MU_LAW, "u1"), "L16": (Encoding.PCM, "<i2")}
_GOODBYE_SECONDS = 10


class _Envelope(Message):
    version: Literal["2"]
    type: str
    seq: int
    parameters: dict[str, Any]


class _Offer(Message):
    type: str
    format: str
    channels: list[str]
    rate: int

    def callers_side(self, frame: bytes) -> bytes:
        sample, count = np.dtype(_ENCODINGS[self.format][1]), len(self.channels)
        if len(frame) % (sample.itemsize * count):
            raise FrameError("An audio frame ends within a sample.")
        return np.frombuffer(frame, sample)[self.channels.index(_CALLER) :: count].tobytes()


class _Open(Message):
    organization_id: str
    conversation_id: UUID
    media: list[_Offer]

    def best_offer(self) -> _Offer | None:
        usable = (one for one in self.media if _CALLER in one.channels and one.format in _ENCODINGS)
        return min(usable, key=lambda offer: len(offer.channels), default=None)


class _Session:
    """Numbers the messages of both sides, and answers those that only keep the session going."""

    def __init__(self, stream: Stream, session_id: str) -> None:
        self.stream, self._id = stream, session_id
        self._sent = self._received = 0
        self.closing = False

    async def send(self, kind: str, **parameters: object) -> None:
        self._sent += 1
        numbers = {"seq": self._sent, "clientseq": self._received}
        await self.stream.send(
            {"version": "2", "id": self._id, "type": kind, **numbers, "parameters": parameters}
        )

    async def take(self, frame: str | bytes) -> _Envelope:
        message = parse(_Envelope, frame)
        due, self._received = self._received + 1, message.seq
        if message.seq != due:
            raise FrameError("A message is missing or out of order.")
        if message.type == "ping":
            await self.send("pong")
        self.closing |= message.type == "close"
        return message

    async def close(self) -> None:
        """Wait until Genesys asks to close, which only it may do, and agree."""
        while not self.closing:
            if isinstance(frame := await self.stream.next(), str):
                await self.take(frame)
        await self.send("closed")


@router.websocket("/genesys")
async def genesys(socket: WebSocket, service: Parts) -> None:
    socket.app.state.genesys_signatures.check(socket)
    async with accepted(socket, service, Connector.GENESYS) as stream:
        session = _Session(stream, socket.headers.get("audiohook-session-id", ""))
        try:
            await _converse(session, service, socket.headers.get("audiohook-organization-id"))
            await session.close()
        except BonavoxError as error:
            report(Connector.GENESYS, error)
            with suppress(BonavoxError, TimeoutError):
                if not session.closing:
                    await session.send("disconnect", reason="error", info=to_problem(error).detail)
                await asyncio.wait_for(session.close(), _GOODBYE_SECONDS)


async def _converse(session: _Session, service: Service, organization: str | None) -> None:
    first = await session.take(await session.stream.next())
    if first.type != "open":
        raise FrameError("The session did not begin with `open`.")
    opening = parse(_Open, first.parameters)
    if opening.organization_id != organization:
        raise FrameError("The session is for another organization than the one that signed it.")
    offer, probe = opening.best_offer(), opening.conversation_id.int == 0
    if offer is None:
        report(Connector.GENESYS, FrameError("The stream lacks the caller's channel, `external`."))
    if offer is None or probe:
        await session.send("opened", media=[offer.model_dump()] if offer else [])
        return
    async with service.calls.open(
        str(opening.conversation_id),
        source=Connector.GENESYS,
        encoding=_ENCODINGS[offer.format][0],
        sample_rate=offer.rate,
    ) as call:
        await session.send("opened", media=[offer.model_dump()])
        async for frame in session.stream.frames():
            if isinstance(frame, bytes):
                await call.feed(offer.callers_side(frame))
            elif (message := await session.take(frame)).type == "close":
                if message.parameters.get("reason") == "error":
                    break
                return
        raise BrokenStreamError
    # The call was cut short, as when another replica has taken it for lost.
    raise BrokenStreamError
