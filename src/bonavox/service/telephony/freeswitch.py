"""FreeSWITCH's mod_audio_stream and mod_audio_fork, which say nothing of the call themselves."""

from fastapi import APIRouter, WebSocket

from bonavox.audio.live import Encoding
from bonavox.service.context import Parts
from bonavox.service.telephony.access import KeyHolder
from bonavox.service.telephony.settings import Connector
from bonavox.service.telephony.sockets import accepted

router = APIRouter()


@router.websocket("/freeswitch")
async def freeswitch(
    socket: WebSocket,
    caller: KeyHolder,
    service: Parts,
    call_id: str,
    sample_rate: int,
    speaker: str = "",
) -> None:
    async with accepted(socket, service, Connector.FREESWITCH) as stream:
        await stream.relay(caller, call_id, Encoding.PCM, sample_rate, speaker)
