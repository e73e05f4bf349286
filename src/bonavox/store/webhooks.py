"""The outbox: sealed events that wait until their receiver has taken them."""

import logging
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, delete, func, insert, select, update

from bonavox.errors import StoreError
from bonavox.store.schema import outbox, speaker_keys
from bonavox.store.sealing import seal, unseal
from bonavox.store.session import Session, digest

_log = logging.getLogger(__name__)
KEPT_SECONDS = 3 * 86_400


@dataclass(frozen=True)
class Delivery:
    id: str
    receiver: str
    body: bytes = field(repr=False)
    tries: int
    """Counting the one that is about to be made."""


class Outbox:
    """It knows an address only by its hash, so nothing in the store can redirect an event."""

    def __init__(self, session: Session) -> None:
        self._session, self._execute = session, session.connection.execute

    def add(self, urls: Iterable[str], body: bytes, speaker: str | None, now: float) -> None:
        named = select(speaker_keys.c.speaker_id).where(speaker_keys.c.name == speaker)
        row = {"speaker_id": self._execute(named).scalar(), "created_at": now, "due_at": now}
        for receiver in map(digest, dict.fromkeys(urls)):
            message_id = f"msg_{uuid.uuid4().hex}"
            sealed = seal(self._session.master_key, body, *self._context(message_id, receiver))
            own = {"id": message_id, "receiver": receiver, "sealed": sealed, "tries": 0}
            self._execute(insert(outbox), row | own)

    def lease(self, url: str, most: int, now: float, until: float) -> list[Delivery]:
        """Take the events that are due, new ones first. Nobody else gets them before `until`."""
        due = _unheld(outbox.c.receiver == digest(url), outbox.c.due_at <= now)
        rows = self._execute(due.order_by(outbox.c.tries, outbox.c.due_at).limit(most))
        if not (ids := rows.scalars().all()):
            return []
        leased = update(outbox).where(outbox.c.id.in_(ids))
        leased = leased.values(due_at=until, tries=outbox.c.tries + 1).returning(outbox)
        return list(self._open(sorted(self._execute(leased), key=lambda row: row.created_at)))

    def remove(self, message_id: str) -> None:
        self._execute(delete(outbox).where(outbox.c.id == message_id))

    def postpone(self, message_id: str, until: float) -> None:
        self._execute(update(outbox).where(outbox.c.id == message_id), {"due_at": until})

    def waiting(self) -> int:
        return self._execute(select(func.count()).select_from(outbox)).scalar_one()

    def drop_expired(self, now: float) -> int:
        """Give up the events that are too old, and return how many."""
        expired = _unheld(outbox.c.created_at <= now - KEPT_SECONDS)
        return self._execute(delete(outbox).where(outbox.c.id.in_(expired))).rowcount

    def rewrap(self, master_key: bytes) -> None:
        for event in self._open(self._execute(select(outbox)).all()):
            sealed = seal(master_key, event.body, *self._context(event.id, event.receiver))
            self._execute(update(outbox).where(outbox.c.id == event.id), {"sealed": sealed})

    def _open(self, rows: Iterable[Row[Any]]) -> Iterator[Delivery]:
        """Unseal events. A damaged one is dropped, so that it cannot hold up the others."""
        for row in rows:
            context = self._context(row.id, row.receiver)
            try:
                body = unseal(self._session.master_key, row.sealed, *context)
            except StoreError as error:
                _log.error("%s", error)
                self.remove(row.id)
            else:
                yield Delivery(row.id, row.receiver, body, row.tries)

    def _context(self, message_id: str, receiver: str) -> tuple[str, ...]:
        return "webhook", self._session.tenant, message_id, receiver


def _unheld(*conditions: ColumnElement[bool]) -> Select[Any]:
    # Skipping rows that others hold keeps two replicas from waiting on each other.
    return select(outbox.c.id).where(*conditions).with_for_update(skip_locked=True)
