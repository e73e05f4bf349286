"""Logins and enrollments that a browser carries out with a token."""

from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import ColumnElement, delete, insert, select, update

from bonavox.store.schema import token_flows
from bonavox.store.session import Session, digest

FlowKind = Literal["login", "enrollment"]


@dataclass
class FlowRecord:
    """Changes last once they are saved."""

    id: str
    kind: FlowKind
    name: str
    issuer: str | None
    token_hash: str
    started_at: float
    expires_at: float
    most_tries: int
    tries: int = 0
    judging_until: float = 0.0
    """While a recording is being judged, when to stop waiting for that."""
    ended: bool = False
    outcome: str | None = None
    """The result so far, as JSON."""
    challenge_id: str | None = None
    """A login's latest challenge."""
    consent: str | None = None
    """The wording that an enrollment's page asks the person to agree to."""


class TokenFlows:
    def __init__(self, session: Session) -> None:
        self._session, self._execute = session, session.connection.execute

    def add(self, record: FlowRecord) -> None:
        self._execute(insert(token_flows), asdict(record))

    def save(self, record: FlowRecord) -> None:
        self._execute(update(token_flows).where(token_flows.c.id == record.id), asdict(record))

    def get(self, kind: FlowKind, flow_id: str) -> FlowRecord | None:
        return self._find(kind, token_flows.c.id == flow_id) if flow_id.isalnum() else None

    def with_token(self, kind: FlowKind, token: str) -> FlowRecord | None:
        return self._find(kind, token_flows.c.token_hash == digest(token))

    def drop_expired_before(self, time: float) -> None:
        # Skipping rows that others hold keeps two replicas from waiting on each other.
        old = select(token_flows.c.id).where(token_flows.c.expires_at <= time)
        unheld = old.with_for_update(skip_locked=True)
        self._execute(delete(token_flows).where(token_flows.c.id.in_(unheld)))

    def _find(self, kind: FlowKind, condition: ColumnElement[bool]) -> FlowRecord | None:
        """Look a flow up, and hold its speaker's name until the transaction ends."""
        query = select(token_flows).where(token_flows.c.kind == kind, condition)
        if (name := self._execute(query.with_only_columns(token_flows.c.name)).scalar()) is None:
            return None
        self._session.lock(name)
        row = self._execute(query).mappings().one_or_none()
        return None if row is None else FlowRecord(**dict(row))
