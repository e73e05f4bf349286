"""Carry a private conversation between two processes, over HTTP on loopback."""

import asyncio
import secrets
import uuid
from collections.abc import Callable
from itertools import count
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Request, Response

from bonavox.errors import AccessError, BonavoxError, NotFoundError, ProtocolError, RateLimitError
from bonavox.private import Channel, Responder
from bonavox.private.wire import MAX_MESSAGE_BYTES
from bonavox.service.app import as_problem
from bonavox.service.client import Client
from bonavox.service.connections import listen
from bonavox.service.context import Bearer
from bonavox.service.running import run_until_stopped

_OPEN_CONVERSATIONS = 4


def serve_party(
    session: Callable[[], Responder[None]], port: int, queries: int, announce: Callable[[str], None]
) -> None:
    """Serve one side of a private protocol.

    Each answer gives a little away, so only that many conversations are held.
    """
    token, app = secrets.token_hex(16), FastAPI(openapi_url=None)
    conversations: dict[str, Responder[None]] = {}
    begun, one_at_a_time = 0, asyncio.Lock()

    @app.post("/v1/conversations/{name}")
    async def take_turn(
        name: str, request: Request, given: Annotated[str, Depends(Bearer())], first: bool
    ) -> Response:
        nonlocal begun
        if not secrets.compare_digest(given.encode(), token.encode()):
            raise AccessError("That is not the token that this party printed.")
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_MESSAGE_BYTES:
            raise ProtocolError("A message is empty or too large.")
        async with one_at_a_time:
            if first and (begun := begun + 1) > queries:
                raise RateLimitError(f"This party has answered its {queries} queries.")
            # Out of the table while it runs, so that a failed one is gone.
            if (responder := session() if first else conversations.pop(name, None)) is None:
                raise NotFoundError("That conversation is over.")
            reply = await asyncio.to_thread(responder, await request.body())
            conversations[name] = responder
            for old in list(conversations)[:-_OPEN_CONVERSATIONS]:
                del conversations[old]
        return Response(reply)

    app.add_exception_handler(BonavoxError, as_problem)
    with listen("127.0.0.1", port) as listener:
        greeting = f"Ask with the token {token} at http://127.0.0.1:{listener.getsockname()[1]}"
        run_until_stopped(
            uvicorn.Config(app, log_level="warning"), listener, lambda: announce(greeting)
        )


def remote_channel(client: Client) -> Channel:
    """Open a channel to the other side, for one conversation."""
    name, turns = uuid.uuid4().hex, count()
    return lambda turn: client.send("POST", f"conversations/{name}", turn, first=next(turns) == 0)
