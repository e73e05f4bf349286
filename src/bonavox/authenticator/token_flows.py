"""What logins and self-enrollments share: opening a token, judging a try, and giving up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bonavox.authenticator.authenticator import Authenticator
from bonavox.policy.token_flows import Flows
from bonavox.results import Reason, Result
from bonavox.store.token_flows import FlowKind, FlowRecord


@dataclass(frozen=True)
class Try(Result):
    """What a browser is told about its recording."""

    tries_left: int = 0
    """At zero the flow has ended, and the back end can fetch its result."""


@contextmanager
def flows_of(auth: Authenticator, kind: FlowKind) -> Iterator[Flows]:
    """Open a transaction, together with the rules for that kind of flow."""
    with auth.transaction() as transaction:
        yield Flows(transaction, kind, auth.clock())


def open_flow(auth: Authenticator, kind: FlowKind, token: str) -> FlowRecord:
    with flows_of(auth, kind) as flows:
        return flows.for_token(token)


def give_up(auth: Authenticator, flow: FlowRecord) -> None:
    with flows_of(auth, flow.kind) as flows:
        flows.end(flows.still_open(flow.id), Reason.CANCELLED)


@contextmanager
def judging(auth: Authenticator, flow: FlowRecord) -> Iterator[None]:
    """Around a try that has begun. If it cannot be judged, the person keeps that try."""
    try:
        yield
    except Exception:
        with flows_of(auth, flow.kind) as flows:
            flows.withdraw_try(flow.id)
        raise
