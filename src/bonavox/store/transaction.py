"""One transaction's view of every kind of record."""

from typing import Any

from sqlalchemy import Connection, Row, update

from bonavox.store.api_keys import ApiKeys
from bonavox.store.audit import AuditLog
from bonavox.store.calls import Calls
from bonavox.store.challenges import Challenges
from bonavox.store.history import History
from bonavox.store.schema import store
from bonavox.store.session import Session
from bonavox.store.speakers import Speakers
from bonavox.store.token_flows import TokenFlows
from bonavox.store.watchlists import Watchlists
from bonavox.store.webhooks import Outbox


class Transaction:
    def __init__(
        self, connection: Connection, master_key: bytes, state: Row[Any], actor: str | None
    ) -> None:
        self.connection, self.actor = connection, actor
        self.tenant: str = state.tenant
        self.encoder_version: str | None = state.encoder
        """What new voiceprints are made with. None until the first is."""
        self.revision: int = state.revision
        self.erasures: int = state.erasures
        session = Session(connection, master_key, self.tenant)
        self.speakers, self.history = Speakers(session), History(session)
        self.challenges, self.watchlists = Challenges(session), Watchlists(session)
        self.api_keys, self.audit = ApiKeys(session), AuditLog(session, actor)
        self.token_flows = TokenFlows(session)
        self.calls, self.webhooks = Calls(session), Outbox(session)

    def set_encoder(self, version: str, *, if_unset: bool = False) -> None:
        change = update(store).values(encoder=version)
        self.connection.execute(change.where(store.c.encoder.is_(None)) if if_unset else change)
