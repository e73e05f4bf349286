"""Give a browser's token a few tries within a time limit, and its back end one final result."""

import secrets
from dataclasses import dataclass

from pydantic import TypeAdapter

from bonavox.errors import AccessError, NotFoundError, RateLimitError
from bonavox.policy.challenges import KEPT_SECONDS
from bonavox.results import Decision, Reason, Result
from bonavox.store import Transaction
from bonavox.store.session import digest
from bonavox.store.token_flows import FlowKind, FlowRecord

# A recording that came in time may take this long to judge.
JUDGING_SECONDS = 120

_RESULT = TypeAdapter(Result)
_PREFIXES = {"login": "bvl", "enrollment": "bve"}
_UNANSWERED = {"login": Reason.CHALLENGE_EXPIRED, "enrollment": Reason.ENROLLMENT_INCOMPLETE}


def outcome_of(flow: FlowRecord) -> Result | None:
    return None if flow.outcome is None else _RESULT.validate_json(flow.outcome)


def final_result(flow: FlowRecord) -> Result | None:
    """The result for the back end: None until the flow has ended, and then never another."""
    return outcome_of(flow) if flow.ended else None


def tries_left(flow: FlowRecord) -> int:
    return 0 if flow.ended else flow.most_tries - flow.tries


@dataclass(frozen=True)
class Flows:
    """The rules for one kind of flow, in one transaction, at one time."""

    transaction: Transaction
    kind: FlowKind
    now: float

    def start(
        self,
        name: str,
        expires_at: float,
        most_tries: int,
        *,
        challenge_id: str | None = None,
        consent: str | None = None,
    ) -> tuple[FlowRecord, str]:
        """Start a flow, and return it with its token, of which only a hash is kept."""
        token = f"{_PREFIXES[self.kind]}_{secrets.token_urlsafe(32)}"
        flow = FlowRecord(
            *(secrets.token_hex(16), self.kind, name, self.transaction.actor, digest(token)),
            *(self.now, expires_at, most_tries),
            challenge_id=challenge_id,
            consent=consent,
        )
        self.transaction.token_flows.drop_expired_before(self.now - KEPT_SECONDS)
        self.transaction.token_flows.add(flow)
        return flow, token

    def for_token(self, token: str) -> FlowRecord:
        """Find the flow that this token can still carry on."""
        return self._require_open(self.transaction.token_flows.with_token(self.kind, token))

    def still_open(self, flow_id: str) -> FlowRecord:
        return self._require_open(self.transaction.token_flows.get(self.kind, flow_id))

    def idle(self, flow_id: str) -> FlowRecord:
        """Find an open flow that is ready for a try. It has one at a time, on all replicas."""
        flow = self.still_open(flow_id)
        if self.now < flow.judging_until:
            raise RateLimitError("The last recording is still being judged.")
        return flow

    def for_issuer(self, flow_id: str) -> FlowRecord:
        """Find a flow, open or ended, but only for the key that started it."""
        flow = self.transaction.token_flows.get(self.kind, flow_id)
        if flow is None or flow.issuer != self.transaction.actor:
            raise NotFoundError(f"This key started no such {self.kind} in the last hour.")
        # Saved, so that no late answer can change a result that the back end has seen.
        if not flow.ended and self._has_lapsed(flow):
            self.end(flow, _UNANSWERED[self.kind])
        return flow

    def begin_try(self, flow: FlowRecord) -> None:
        """Count a try before it is judged, so that breaking it off gains nothing."""
        flow.tries, flow.judging_until = flow.tries + 1, self.now + JUDGING_SECONDS
        self.transaction.token_flows.save(flow)

    def withdraw_try(self, flow_id: str) -> None:
        """Take back a try that the service failed to judge, and so told nothing about."""
        if (flow := self.transaction.token_flows.get(self.kind, flow_id)) is not None:
            flow.tries, flow.judging_until = flow.tries - 1, 0.0
            self.transaction.token_flows.save(flow)

    def settle(self, flow: FlowRecord, result: Result, *, final: bool = False) -> None:
        """Keep a try's result. An accept ends the flow, and so does the last try."""
        flow.outcome, flow.judging_until = _RESULT.dump_json(result).decode(), 0.0
        flow.ended = final or bool(result) or tries_left(flow) <= 0 or self.now >= flow.expires_at
        self.transaction.token_flows.save(flow)

    def end(self, flow: FlowRecord, if_untried: Reason) -> None:
        """End a flow with the result of its last try."""
        last = outcome_of(flow)
        untried = Result(Decision.REJECT, (if_untried,), speaker=flow.name)
        self.settle(flow, untried if last is None else last, final=True)

    def _has_lapsed(self, flow: FlowRecord) -> bool:
        used_up = self.now >= flow.expires_at or tries_left(flow) <= 0
        return used_up and self.now >= flow.judging_until

    def _require_open(self, flow: FlowRecord | None) -> FlowRecord:
        key = flow and flow.issuer and self.transaction.api_keys.named(flow.issuer)
        if not flow or not key or key.revoked or flow.ended or self._has_lapsed(flow):
            raise AccessError(f"This {self.kind} has ended or expired. Start it again.")
        return flow
