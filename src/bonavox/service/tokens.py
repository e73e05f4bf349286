"""Recognise a browser by its token, and hold it to the limits of one token."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from bonavox.authenticator import Authenticator
from bonavox.authenticator.self_enrollments import max_recording_seconds
from bonavox.authenticator.token_flows import open_flow
from bonavox.service.capacity import RateLimiter
from bonavox.service.context import Bearer, Parts
from bonavox.service.uploads import TokenLimits
from bonavox.store.token_flows import FlowKind, FlowRecord

_REQUESTS_PER_MINUTE = 30
_LOGIN_SECONDS = 40
# Sixteen bits at 48 kHz, as a browser records.
_MEBIBYTES_PER_SECOND = 96_000 / 2**20


def token_rates() -> RateLimiter:
    """Keeps one token from using up the rate of all."""
    return RateLimiter(_REQUESTS_PER_MINUTE, "token")


@dataclass(frozen=True)
class Holder:
    flow: FlowRecord
    auth: Authenticator
    """Acts as the key that started the flow."""


def holds(kind: FlowKind) -> Callable[..., Awaitable[Holder]]:
    bearer = Bearer(scheme_name=f"{kind.title()}Token", description=f"From starting the {kind}.")

    async def holder(
        request: Request, service: Parts, token: Annotated[str, Depends(bearer)]
    ) -> Holder:
        flow = await asyncio.to_thread(open_flow, service.auth, kind, token)
        seconds = _LOGIN_SECONDS if kind == "login" else max_recording_seconds(service.auth)
        mebibytes = math.ceil(seconds * _MEBIBYTES_PER_SECOND)
        request.state.key_name = flow.issuer
        request.state.token_limits = TokenLimits(flow.id, flow.expires_at, mebibytes)
        request.app.state.token_rates.take(flow.id)
        # A bucket of its own, so that browsers cannot use up their back end's.
        service.rates.take(f"{flow.issuer}\0tokens")
        return Holder(flow, service.auth.acting_as(flow.issuer))

    return holder
