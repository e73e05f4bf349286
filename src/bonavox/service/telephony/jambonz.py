"""The `listen` verb of jambonz."""

from fastapi import APIRouter, WebSocket
from pydantic import Field

from bonavox.audio.live import Encoding
from bonavox.service.context import Parts
from bonavox.service.telephony.access import KeyHolder
from bonavox.service.telephony.failures import FrameError
from bonavox.service.telephony.settings import Connector
from bonavox.service.telephony.sockets import Message, accepted, parse

router = APIRouter()


class _Start(Message):
    call_sid: str
    sample_rate: int
    mix_type: str
    speaker: str | None = Field(default=None, coerce_numbers_to_str=True)
    """From the verb's `metadata`."""


@router.websocket("/jambonz")
async def jambonz(socket: WebSocket, caller: KeyHolder, service: Parts) -> None:
    async with accepted(socket, service, Connector.JAMBONZ) as stream:
        start = parse(_Start, await stream.next())
        if start.mix_type != "mono":
            raise FrameError("The stream holds more than the caller. Set its mixType to mono.")
        await stream.relay(caller, start.call_sid, Encoding.PCM, start.sample_rate, start.speaker)
