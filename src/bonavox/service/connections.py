"""Listen for connections, and close those that never finish asking."""

import asyncio
import socket

from uvicorn.protocols.http.h11_impl import H11Protocol

from bonavox.errors import ServiceError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise ServiceError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit it. Without it, each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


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
