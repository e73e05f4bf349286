"""Check the HTTP message signature with which Genesys opens a session."""

import hmac
import re

from fastapi import WebSocket

from bonavox.service.context import Service
from bonavox.service.telephony.access import is_signed, public_address
from bonavox.service.telephony.failures import refusal
from bonavox.service.telephony.settings import Connector

_COVERED = {
    *("@request-target", "@authority", "x-api-key"),
    *("audiohook-organization-id", "audiohook-session-id", "audiohook-correlation-id"),
}
_MAX_AGE_SECONDS, _MAX_SKEW_SECONDS = 10, 3
_LEAST_NONCE_CHARACTERS = 22
_INPUT = re.compile(r'([\w-]+)=(\(([^)]*)\)((?:;\w+=(?:"[^"]*"|\d{1,15}))+))', re.ASCII)
_PARAMETER = re.compile(r';(\w+)=(?:"([^"]*)"|(\d+))')


class Signatures:
    """Takes each signature once, while it is fresh. For the event loop's thread only."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._used_until: dict[str, float] = {}

    def check(self, socket: WebSocket) -> None:
        if fault := self._fault(socket):
            raise refusal(Connector.GENESYS, fault)

    def _fault(self, socket: WebSocket) -> str | None:
        settings, headers = self._service.settings, socket.headers
        api_key = headers.get("x-api-key", "")
        if not hmac.compare_digest(api_key.encode(), (settings.genesys_api_key or "").encode()):
            return "X-API-KEY is not BONAVOX_GENESYS_API_KEY."
        if (signed := _INPUT.fullmatch(headers.get("signature-input", ""))) is None:
            return "The request is not signed. Give the integration a client secret."
        label, description, components, listed = signed.groups()
        names = [name.strip('"') for name in components.split()]
        if not _COVERED.issubset(names):
            return "The signature leaves out a part of the request."
        host, target = public_address(socket, self._service)
        values = {**headers, "@request-target": target, "@authority": host}
        lines = [f'"{name}": {values.get(name, "")}' for name in names]
        text = "\n".join([*lines, f'"@signature-params": {description}'])
        signature = headers.get("signature", "").removeprefix(f"{label}=").strip(":")
        if not is_signed(signature, [text], settings.genesys_client_secrets, "sha256"):
            return (
                "The signature does not match. Check BONAVOX_GENESYS_CLIENT_SECRETS and, behind a "
                "proxy, BONAVOX_PUBLIC_URL."
            )
        parameters = _PARAMETER.findall(listed)
        times = {name: int(number) for name, _, number in parameters if number}
        nonce = next((text for name, text, _ in parameters if name == "nonce"), "")
        return self._staleness(nonce, times.get("created", 0), times.get("expires"))

    def _staleness(self, nonce: str, created: int, expires: int | None) -> str | None:
        now, until = self._service.auth.clock(), created + _MAX_AGE_SECONDS
        if not created - _MAX_SKEW_SECONDS <= now <= min(until, expires or until):
            return "The signature is too old or too new. Check this machine's clock."
        self._used_until = {used: time for used, time in self._used_until.items() if time >= now}
        if len(nonce) < _LEAST_NONCE_CHARACTERS or nonce in self._used_until:
            return "The signature's nonce is too short, or was used before."
        self._used_until[nonce] = until
        return None
