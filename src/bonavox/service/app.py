"""Put the service together."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from bonavox._common.scopes import Scope
from bonavox.authenticator import Authenticator
from bonavox.errors import (
    BonavoxError,
    InputError,
    ModelError,
    RateLimitError,
    StoreError,
    missing_extra,
)
from bonavox.service.context import Service, needs
from bonavox.service.gateway import Gateway, problem_response
from bonavox.service.problems import MEDIA_TYPE, Problem, to_problem
from bonavox.service.routes import (
    call_audio,
    calls,
    decisions,
    logins,
    self_enrollments,
    speakers,
    watchlists,
)
from bonavox.service.settings import ServiceSettings
from bonavox.service.telephony.connectors import add_connectors, running_connectors
from bonavox.service.tokens import token_rates
from bonavox.store.fallback import warn_of_fallback

_log = logging.getLogger(__name__)
_WEB = Path(__file__).parent / "web"
_SWEEP_SECONDS = 60
_SWEEPS_PER_REMINDER = 60
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": "An RFC 9457 problem.",
        "content": {MEDIA_TYPE: {"schema": TypeAdapter(Problem).json_schema()}},
    }
    for status in ("4XX", 503)
}


def create_app(auth: Authenticator, settings: ServiceSettings) -> FastAPI:
    service = Service(auth, settings)
    app = FastAPI(
        title="Bonavox",
        version=version("bonavox"),
        summary="Voice authentication that turns cloned and reused voices away.",
        # FastAPI's own pages load their scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Its OpenTelemetry spans and logs would hold paths and queries, and so names and consent.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
        responses=_PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.token_rates = service, token_rates()
    for routes in (speakers, decisions, logins, self_enrollments, watchlists, calls, call_audio):
        app.include_router(routes.router, prefix="/v1")
    if settings.private_mode:
        with missing_extra("private"):
            from bonavox.service.routes import private
        app.include_router(private.router, prefix="/v1")
    add_connectors(app, service)
    _add_pages(app, service)
    for kind in (
        *(BonavoxError, HTTPException, ClientDisconnect, Exception),
        *(RequestValidationError, WebSocketRequestValidationError),
    ):
        app.add_exception_handler(kind, as_problem)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
    )
    app.add_middleware(Gateway, service)
    return app


def _add_pages(app: FastAPI, service: Service) -> None:
    @app.get("/healthz", tags=["operations"])
    def health() -> dict[str, str]:
        """Whether the store answers and opens with this replica's key."""
        with service.auth.transaction():
            return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False, dependencies=[Depends(needs(Scope.METRICS))])
    def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def console() -> FileResponse:
        return FileResponse(_WEB / "index.html")

    @app.get("/panel", include_in_schema=False)
    def panel() -> FileResponse:
        return FileResponse(_WEB / "panel.html")

    @app.get("/login", include_in_schema=False)
    def login() -> FileResponse:
        return FileResponse(_WEB / "login.html")

    @app.get("/enroll", include_in_schema=False)
    def enroll() -> FileResponse:
        return FileResponse(_WEB / "enroll.html")

    @app.get("/embed.js", include_in_schema=False)
    def embed() -> FileResponse:
        return FileResponse(_WEB / "embed.js")

    app.mount("/web", StaticFiles(directory=_WEB))


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    sweeping = asyncio.create_task(_sweep(service))
    async with service.webhooks.running(), service.calls.running(), running_connectors(app):
        yield
    sweeping.cancel()
    service.workers.close()


async def _sweep(service: Service) -> None:
    """Erase the expired, and drop from memory those whom another process erased."""
    auth = service.auth
    for sweep in count():
        try:
            await asyncio.to_thread(auth.expire)
            await asyncio.to_thread(service.webhooks.sweep)
            if sweep % _SWEEPS_PER_REMINDER == 0:
                await asyncio.to_thread(_remind, auth)
        except BonavoxError as error:
            _log.error("%s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


def _remind(auth: Authenticator) -> None:
    with auth.transaction() as transaction:
        warn_of_fallback(transaction, auth.settings)


async def as_problem(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        error = InputError(" ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors()))
    if isinstance(error, StoreError | ModelError):
        _log.error("%s", error)
    if isinstance(error, RateLimitError):
        wait = {"Retry-After": str(math.ceil(error.retry_after))}
        return problem_response(to_problem(error), wait)
    if isinstance(error, BonavoxError):
        return problem_response(to_problem(error))
    status, headers = HTTPStatus(400 if isinstance(error, ClientDisconnect) else 500), {}
    if isinstance(error, HTTPException):
        status, headers = HTTPStatus(error.status_code), dict(error.headers or {})
    problem = Problem("about:blank", status.phrase, status.value, f"{status.description}.")
    return problem_response(problem, headers)
