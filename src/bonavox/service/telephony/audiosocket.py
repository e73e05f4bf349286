"""Asterisk's AudioSocket. It cannot authenticate, so it takes announced calls, on loopback."""

import asyncio
import socket
import struct
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bonavox.audio.live import Encoding
from bonavox.errors import BonavoxError
from bonavox.service.capacity import Allowance
from bonavox.service.context import Service
from bonavox.service.telephony.asterisk import LINEAR_RATES
from bonavox.service.telephony.failures import BrokenStreamError, FrameError, report, within
from bonavox.service.telephony.settings import Connector

_HEAD = struct.Struct("!BH")
_HANG_UP, _ID, _DIGIT, _ERROR = 0x00, 0x01, 0x03, 0xFF
_RATES = dict(enumerate(LINEAR_RATES.values(), 0x10))
_MOST_STARTING = 128
_GOODBYE_SECONDS = 2


@asynccontextmanager
async def serving(service: Service, listener: socket.socket) -> AsyncIterator[None]:
    """Take calls on a listening socket. Leaving cuts off those that are still live."""
    starting = Allowance(_MOST_STARTING, "AudioSocket connections without a call")
    tasks: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.add(task := asyncio.create_task(_serve(service, starting, reader, writer)))
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(connected, sock=listener)
    try:
        yield
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _serve(
    service: Service,
    starting: Allowance,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    try:
        with starting.taking():
            call_id, rate, first = await _start(reader, service.settings.idle_seconds)
        async with service.calls.open(
            call_id,
            source=Connector.AUDIOSOCKET,
            encoding=Encoding.PCM,
            sample_rate=rate,
            announced=True,
        ) as call:
            await call.feed(first)
            while audio := await _next_audio(reader):
                if audio[0] != rate:
                    raise FrameError("The sample rate changed during the call.")
                await call.feed(audio[1])
    except BonavoxError as error:
        report(Connector.AUDIOSOCKET, error)
    finally:
        await _say_goodbye(reader, writer)


async def _start(reader: asyncio.StreamReader, seconds: float) -> tuple[str, int, bytes]:
    """Read the call's id, and the first audio, which tells the sample rate."""
    async with within(seconds):
        kind, payload = await _next_frame(reader)
        if kind != _ID or len(payload) != 16:
            raise FrameError("The stream did not begin with a UUID.")
        if (audio := await _next_audio(reader)) is None:
            raise BrokenStreamError
    return str(uuid.UUID(bytes=payload)), *audio


async def _next_audio(reader: asyncio.StreamReader) -> tuple[int, bytes] | None:
    """Read the next samples, with their rate, or return None once the caller has hung up."""
    while True:
        kind, payload = await _next_frame(reader)
        if kind in _RATES:
            return _RATES[kind], payload
        if kind == _HANG_UP:
            return None
        if kind == _ERROR:
            raise BrokenStreamError
        if kind != _DIGIT:
            raise FrameError(f"A frame of type {kind:#04x} is not supported.")


async def _next_frame(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    try:
        # Asterisk hangs up by closing the socket between two frames.
        if not (first := await reader.read(1)):
            return _HANG_UP, b""
        kind, length = _HEAD.unpack(first + await reader.readexactly(_HEAD.size - 1))
        return kind, await reader.readexactly(length)
    except (asyncio.IncompleteReadError, OSError):
        raise BrokenStreamError from None


async def _say_goodbye(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Let Asterisk close first. A socket that is reset makes it drop the caller."""
    with suppress(OSError):
        writer.write(_HEAD.pack(_HANG_UP, 0))
        async with asyncio.timeout(_GOODBYE_SECONDS):
            while await reader.read(2**16):
                pass
