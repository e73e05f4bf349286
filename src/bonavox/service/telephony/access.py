"""What the connectors share to recognise a platform: API keys, and the address that it signs."""

import base64
import hmac
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, WebSocket

from bonavox._common.scopes import Scope
from bonavox.errors import AccessError
from bonavox.service.context import Caller, Parts, Service, needs

_may_call = needs(Scope.VERIFY, Scope.PASSIVE)


async def _key_holder(socket: WebSocket, service: Parts) -> Caller:
    """Take an API key as a bearer token, or as the password of any user."""
    scheme, _, credentials = socket.headers.get("authorization", "").partition(" ")
    secret = credentials if scheme.lower() == "bearer" else ""
    if scheme.lower() == "basic":
        with suppress(ValueError):
            secret = base64.b64decode(credentials).decode().partition(":")[2]
    if not secret.strip():
        raise AccessError("Send an API key, as a bearer token or as the password of any user.")
    return await _may_call(socket, service, secret.strip())


KeyHolder = Annotated[Caller, Depends(_key_holder)]


def public_address(socket: WebSocket, service: Service) -> tuple[str, str]:
    """The host with any port, and the path with any query, as the platform asked for them."""
    query = socket.scope["query_string"].decode("latin-1")
    target = socket.scope["raw_path"].decode("latin-1") + (f"?{query}" if query else "")
    if service.settings.public_url is None:
        return socket.headers.get("host", ""), target
    public = urlsplit(str(service.settings.public_url))
    return public.netloc, public.path.rstrip("/") + target


def is_signed(signature: str, texts: Iterable[str], keys: Iterable[bytes], digest: str) -> bool:
    """Whether a signature is the HMAC, in base64, of one of the texts under one of the keys."""
    contents = [text.encode() for text in texts]
    return any(
        hmac.compare_digest(base64.b64encode(hmac.digest(key, content, digest)), signature.encode())
        for key in keys
        for content in contents
    )
