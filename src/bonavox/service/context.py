"""What every route is given: the service's parts, the caller's rights, names and uploads."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from bonavox._common.scopes import Scope
from bonavox.audio import Recording
from bonavox.audio.decoding import AudioSource
from bonavox.audio.headerless import as_declared
from bonavox.authenticator import Authenticator
from bonavox.errors import AccessError, InputError
from bonavox.service.capacity import Allowance, RateLimiter, Workers
from bonavox.service.live_calls import LiveCalls
from bonavox.service.problems import ForbiddenError, TooLargeError, TooSlowError
from bonavox.service.settings import ServiceSettings
from bonavox.service.telemetry import Metrics
from bonavox.service.webhooks import Webhooks
from bonavox.store.api_keys import ApiKey

_Outcome = TypeVar("_Outcome")
_UPLOADS_HELD = 8
_SLOWEST_BYTES_PER_SECOND = 16_000

BINARY_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Service:
    def __init__(self, auth: Authenticator, settings: ServiceSettings) -> None:
        self.auth, self.settings = auth, settings
        self.max_body_bytes = int(settings.max_upload_megabytes * 2**20)
        self.workers, self.metrics = Workers(settings.max_waiting), Metrics()
        self.rates = RateLimiter(settings.requests_per_minute)
        self.uploads = Allowance(_UPLOADS_HELD * self.max_body_bytes, "uploads under way")
        self.calls = LiveCalls(auth, settings, self.metrics)
        self.webhooks = Webhooks(auth, settings.webhook_secrets, self.metrics.registry)
        self.metrics.waiting.set_function(lambda: self.workers.places.used)
        self.metrics.calls.set_function(lambda: self.calls.places.used)

    def counting(self, action: str, auth: Authenticator) -> Authenticator:
        """Have the metrics count each result's true reasons, whatever the caller may see."""
        return auth.observed_by(partial(self.metrics.count, action))


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Parts = Annotated[Service, Depends(_service)]


class Bearer(HTTPBearer):
    """FastAPI's own does not work on a WebSocket."""

    async def __call__(self, connection: HTTPConnection) -> str:  # type: ignore[override]
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise AccessError("Send the key in a header: `Authorization: Bearer KEY`.")
        return secret.strip()


@dataclass(frozen=True)
class Caller:
    key: ApiKey
    auth: Authenticator

    @property
    def discreet(self) -> bool:
        return Scope.SCORES not in self.key.scopes

    def require(self, *scopes: Scope, hint: str = "") -> None:
        if lacking := [scope for scope in scopes if scope not in self.key.scopes]:
            raise ForbiddenError(f"This key lacks the scope `{lacking[0]}`.{hint}")


_API_KEY = Bearer(scheme_name="ApiKey", description="From `bonavox keys create`.")


def needs(*scopes: Scope) -> Callable[..., Awaitable[Caller]]:
    async def caller(
        connection: HTTPConnection, service: Parts, secret: Annotated[str, Depends(_API_KEY)]
    ) -> Caller:
        def look_up() -> ApiKey | None:
            with service.auth.transaction() as transaction:
                return transaction.api_keys.holder_of(secret)

        if (key := await run_in_threadpool(look_up)) is None:
            raise AccessError("This API key is not known, or was revoked.")
        connection.state.key_name = key.name
        service.rates.take(key.name)
        may_search = Scope.IDENTIFY in key.scopes or Scope.MANAGE in key.scopes
        found = Caller(key, service.auth.acting_as(key.name, may_search=may_search))
        found.require(*scopes)
        return found

    return caller


Verifier = Annotated[Caller, Depends(needs(Scope.VERIFY))]
Manager = Annotated[Caller, Depends(needs(Scope.MANAGE))]


def decoded(segment: str) -> str:
    """Routes match the path as it was sent, so that a name may hold a slash."""
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise InputError("A name in a path must be percent-encoded UTF-8.") from None


async def _name(name: Annotated[str, Path(description="Any text, percent-encoded.")]) -> str:
    return decoded(name)


Name = Annotated[str, Depends(_name)]


async def _body(request: Request, service: Parts) -> AsyncIterator[bytes]:
    """Read a request's body into memory, never onto a disk.

    List it after the caller, so that strangers send nothing.
    """
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the file itself as the body, as `curl --data-binary @FILE` does.")
    settings, most = service.settings, service.max_body_bytes
    too_large = TooLargeError(f"The body is larger than {settings.max_upload_megabytes:g} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    service.workers.places.check()
    content, started = bytearray(), asyncio.get_running_loop().time()
    with ExitStack() as held:
        held.callback(lambda: service.uploads.release(len(content)))
        try:
            async with asyncio.timeout(settings.idle_seconds) as deadline:
                async for chunk in request.stream():
                    if len(content) + len(chunk) > most:
                        raise too_large
                    service.uploads.take(len(chunk))
                    content += chunk
                    earned = len(content) / _SLOWEST_BYTES_PER_SECOND
                    now = asyncio.get_running_loop().time()
                    deadline.reschedule(min(started + earned, now) + settings.idle_seconds)
        except TimeoutError:
            raise TooSlowError("The body arrived too slowly.") from None
        yield bytes(content)


Body = Annotated[bytes, Depends(_body)]


class Upload:
    """The request's body, as a recording that a worker decodes and judges."""

    def __init__(self, service: Service, content: AudioSource, channel: int | None) -> None:
        self._service, self._content, self._channel = service, content, channel

    async def judge(self, work: Callable[[Recording], _Outcome]) -> _Outcome:
        def decode_and_work() -> _Outcome:
            most = self._service.settings.max_audio_seconds
            return work(Recording.load(self._content, channel=self._channel, max_seconds=most))

        with self._service.workers.places.taking():
            return await self._service.workers.run(decode_and_work)


async def _upload(
    service: Parts,
    content: Body,
    channel: Annotated[int | None, Query(ge=1, le=64, description="1 is the left one.")] = None,
    encoding: Annotated[
        str | None, Query(max_length=20, description="Of audio without a header, such as `mulaw`.")
    ] = None,
    sample_rate: Annotated[int | None, Query(description="In Hz; PCM needs it.")] = None,
    ending: Annotated[
        str, Query(description="Of the file's name, which may tell the encoding, as `ulaw` does.")
    ] = "",
) -> Upload:
    return Upload(service, as_declared(content, encoding, sample_rate, ending=ending), channel)


Audio = Annotated[Upload, Depends(_upload)]
