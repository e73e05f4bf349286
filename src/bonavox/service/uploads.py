"""Give each key its own share of the room for uploads, so that none can shut the others out."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from bonavox.errors import AccessError, RateLimitError
from bonavox.service.capacity import Allowance
from bonavox.service.problems import TooLargeError

_SHARE = 0.25


@dataclass(frozen=True)
class TokenLimits:
    """The limits of the login or enrollment whose token sent a request."""

    id: str
    expires_at: float
    mebibytes: int


@dataclass(frozen=True)
class _Share:
    held_bytes: Allowance
    arriving: Allowance


class UploadShares:
    """Shares out the room for uploads.

    A key may use a quarter of the room, and its tokens together another quarter.
    For the event loop's thread only.
    """

    def __init__(self, all_bytes: float, all_requests: int, clock: Callable[[], float]) -> None:
        self._bytes, self._requests = _SHARE * all_bytes, _SHARE * all_requests
        self._clock = clock
        self._shares: dict[tuple[str, bool], _Share] = {}
        self._answering: set[str] = set()

    @contextmanager
    def metering(self, scope: Scope, receive: Receive) -> Iterator[Receive]:
        """Charge a body, as a route reads it, to the caller whom that route has recognised."""
        size, complete = 0, False
        share: _Share | None = None

        async def metered() -> Message:
            nonlocal size, complete, share
            state = scope.get("state", {})
            if scope["type"] != "http" or "key_name" not in state or complete:
                return await receive()
            token: TokenLimits | None = state.get("token_limits")
            if share is None:
                if token:
                    _check_small(token, int(Headers(scope=scope).get("content-length", 0)))
                    held.enter_context(self._only_answer(token))
                share = self._share(state["key_name"], tokens=token is not None)
                release = share.held_bytes.release
                held.callback(lambda: release(size))
            with share.arriving.taking():
                message = await (self._before_expiry(token, receive) if token else receive())
            length = len(message.get("body", b""))
            if token:
                _check_small(token, size + length)
            share.held_bytes.take(length)
            size, complete = size + length, not message.get("more_body")
            return message

        with ExitStack() as held:
            yield metered

    def _share(self, key_name: str, *, tokens: bool) -> _Share:
        what = f"uploads under way from {'browsers' if tokens else 'this key'}"
        new = _Share(Allowance(self._bytes, what), Allowance(self._requests, what))
        return self._shares.setdefault((key_name, tokens), new)

    @contextmanager
    def _only_answer(self, token: TokenLimits) -> Iterator[None]:
        if token.id in self._answering:
            raise RateLimitError("A recording with this token is already on its way.")
        self._answering.add(token.id)
        try:
            yield
        finally:
            self._answering.remove(token.id)

    async def _before_expiry(self, token: TokenLimits, receive: Receive) -> Message:
        with suppress(TimeoutError):
            message = await asyncio.wait_for(receive(), token.expires_at - self._clock())
            if self._clock() < token.expires_at:
                return message
        raise AccessError("This token expired before its recording had arrived. Start again.")


def _check_small(token: TokenLimits, size: int) -> None:
    if size > token.mebibytes * 2**20:
        raise TooLargeError(f"This token may send {token.mebibytes} MiB at most. Record less.")
