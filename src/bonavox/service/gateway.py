"""What happens around every request: admission, headers, the log line and its metrics."""

import logging
import time
import uuid

from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bonavox.errors import ServiceError
from bonavox.service.capacity import Allowance
from bonavox.service.context import Service
from bonavox.service.problems import MEDIA_TYPE, Problem, to_problem
from bonavox.service.uploads import UploadShares

_log = logging.getLogger(__name__)
_MAX_REQUESTS = 512
_FRAMED_PAGES = {"/login", "/enroll", "/panel"}
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}


def problem_response(problem: Problem, headers: dict[str, str] | None = None) -> JSONResponse:
    headers = dict(headers or {})
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.status in (429, 503):
        headers.setdefault("Retry-After", "1")
    return JSONResponse(vars(problem), problem.status, headers, MEDIA_TYPE)


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._metrics = app, service.metrics
        self._requests = Allowance(_MAX_REQUESTS, "requests")
        self._uploads = UploadShares(service.uploads.most, _MAX_REQUESTS, service.auth.clock)
        self._framers = " ".join(service.settings.allowed_origins) or "'none'"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        scope["path"] = scope["raw_path"].decode("latin-1")
        request_id, started, status = uuid.uuid4().hex, time.monotonic(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"].endswith("http.response.start"):
                status = message["status"]
                MutableHeaders(scope=message).update(self._headers(scope["path"], request_id))
            elif message["type"] == "websocket.accept":
                status = 101
            await send(message)

        try:
            with self._requests.taking(), self._uploads.metering(scope, receive) as metered:
                await self._app(scope, metered, send_with_headers)
        except ServiceError as error:
            await problem_response(to_problem(error))(scope, receive, send_with_headers)
        finally:
            self._record(scope, request_id, status, time.monotonic() - started)

    def _headers(self, path: str, request_id: str) -> dict[str, str]:
        framers = self._framers if path in _FRAMED_PAGES else "'none'"
        return {
            "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; "
            f"form-action 'none'; frame-ancestors {framers}",
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "X-Request-Id": request_id,
        }

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        method = scope.get("method", "GET")
        # The route's pattern stands for the path, which holds a name.
        pattern = getattr(scope.get("route"), "path", "-")
        route = f"{method if method in _METHODS else 'OTHER'} {pattern}"
        self._metrics.requests.labels(route, status).inc()
        self._metrics.seconds.labels(route).observe(seconds)
        fields = {"id": request_id, "route": route, "status": status, "ms": round(1000 * seconds)}
        fields["key"] = scope.get("state", {}).get("key_name")
        _log.info("request", extra={"fields": fields})
