"""Close connections that never finish asking, which the server would hold for ever."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol


def impatient_protocol(seconds: float) -> type[asyncio.Protocol]:
    class Impatient(H11Protocol):
        _deadline: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._await_request()

        def on_response_complete(self) -> None:
            super().on_response_complete()
            self._await_request()

        def _await_request(self) -> None:
            if self._deadline is not None:
                self._deadline.cancel()
            self._deadline = self.loop.call_later(seconds, self._close_unless_busy)

        def _close_unless_busy(self) -> None:
            # A WebSocket has taken the transport over, and keeps its own time.
            own = not self.transport.is_closing() and self.transport.get_protocol() is self
            if own and (self.cycle is None or self.cycle.response_complete):
                self.transport.close()

    return Impatient
