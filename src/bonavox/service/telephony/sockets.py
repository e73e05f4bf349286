"""The WebSocket of a telephone platform: its frames, its timeouts and how it ends."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from fastapi import WebSocket, WebSocketDisconnect, status
from fastapi.websockets import WebSocketState
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from bonavox.audio.live import Encoding
from bonavox.errors import BonavoxError
from bonavox.service.context import Caller, Service
from bonavox.service.problems import to_problem
from bonavox.service.telephony.failures import BrokenStreamError, FrameError, report, within
from bonavox.service.telephony.settings import Connector

# The server reports a broken connection as a close without a code, so that is not among them.
_HUNG_UP = {status.WS_1000_NORMAL_CLOSURE, status.WS_1001_GOING_AWAY}
_MAX_REASON_BYTES = 123


class Message(BaseModel):
    """A platform's JSON, of which only the fields that are needed are read."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


_Message = TypeVar("_Message", bound=Message)


def parse(kind: type[_Message], content: object) -> _Message:
    """Read a text frame, or a part of one that is already decoded."""
    if isinstance(content, bytes):
        raise FrameError("Audio came where a text message was due.")
    try:
        if isinstance(content, str):
            return kind.model_validate_json(content)
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "message"
        raise FrameError(f"A frame is not valid. {field}: {first['msg']}.") from None


class Stream:
    def __init__(self, socket: WebSocket, service: Service, connector: Connector) -> None:
        self._socket, self._service, self._connector = socket, service, connector

    async def frames(self) -> AsyncIterator[str | bytes]:
        """Yield the frames until the platform hangs up. An open call keeps the time."""
        while (frame := await self._receive()) is not None:
            yield frame

    async def next(self) -> str | bytes:
        """Wait a limited time for a frame that must come, while no call is open."""
        async with within(self._service.settings.idle_seconds):
            frame = await self._receive()
        if frame is None:
            raise BrokenStreamError
        return frame

    async def send(self, message: object) -> None:
        try:
            await self._socket.send_json(message)
        except (WebSocketDisconnect, RuntimeError):
            raise BrokenStreamError from None

    async def relay(
        self, caller: Caller, call_id: str, encoding: Encoding, rate: int, speaker: str | None
    ) -> None:
        """Hear the rest of the stream as a call. Binary frames are audio, and text is not."""
        async with self._service.calls.open(
            call_id,
            source=self._connector,
            encoding=encoding,
            sample_rate=rate,
            # A dialplan's variable that is not set comes as empty text.
            speaker=speaker or None,
            auth=caller.auth,
            discreet=caller.discreet,
        ) as call:
            async for frame in self.frames():
                if isinstance(frame, bytes):
                    await call.feed(frame)

    async def _receive(self) -> str | bytes | None:
        if self._socket.client_state is WebSocketState.DISCONNECTED:
            raise BrokenStreamError
        message = await self._socket.receive()
        if message["type"] == "websocket.receive":
            frame: str | bytes = (
                message["bytes"] if message.get("text") is None else message["text"]
            )
            return frame
        if message["code"] not in _HUNG_UP:
            raise BrokenStreamError
        return None


@asynccontextmanager
async def accepted(
    socket: WebSocket, service: Service, connector: Connector
) -> AsyncIterator[Stream]:
    """Accept a platform's socket, and close it afterwards, with the reason for any failure."""
    # Some platforms insist on the subprotocol that they offer, and none offers a choice.
    await socket.accept(next(iter(socket.scope["subprotocols"]), None))
    code, reason = status.WS_1000_NORMAL_CLOSURE, ""
    try:
        yield Stream(socket, service, connector)
    except BonavoxError as error:
        report(connector, error)
        problem = to_problem(error)
        ours = problem.status >= status.HTTP_500_INTERNAL_SERVER_ERROR
        code = status.WS_1013_TRY_AGAIN_LATER if ours else status.WS_1008_POLICY_VIOLATION
        reason = problem.detail.encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
    if socket.client_state is WebSocketState.CONNECTED:
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close(code, reason)
