"""The audit log. It holds ids and never names, so an erasure leaves it anonymous."""

import json
from collections.abc import Iterator
from typing import Any, Unpack

from sqlalchemy import ColumnElement, Row, insert, select

from bonavox.results import AuditEntry, AuditFilter, Result, WatchlistHit
from bonavox.store.schema import audit_log, speaker_keys, watched
from bonavox.store.sealing import seal, unseal
from bonavox.store.session import Session
from bonavox.store.speakers import SpeakerRecord, unwrap_key


def _conditions(wanted: AuditFilter) -> Iterator[ColumnElement[bool]]:
    log = audit_log.c
    if action := wanted.get("action"):
        yield log.action == action
    if decision := wanted.get("decision"):
        yield log.decision == decision
    if reason := wanted.get("reason"):
        yield (" " + log.reasons + " ").contains(f" {reason} ", autoescape=True)
    if call := wanted.get("call"):
        yield log.call_id == call
    if (flagged := wanted.get("flagged")) is not None:
        yield log.flagged == flagged
    if (until := wanted.get("until")) is not None:
        yield log.time <= until


class AuditLog:
    def __init__(self, session: Session, actor: str | None) -> None:
        self._session, self._execute, self._actor = session, session.connection.execute, actor
        self.call_id: str | None = None
        """The call that the next entries belong to."""

    def add(
        self, action: str, speaker_id: str | None, now: float, result: Result | None = None
    ) -> None:
        self._execute(insert(audit_log), self._columns(action, speaker_id, now, result))

    def add_request(
        self, action: str, record: SpeakerRecord, now: float, result: Result | None, requested: str
    ) -> None:
        """Log an entry with what the speaker asked to do. That may name people, so it is sealed."""
        sealed = seal(record.key, requested.encode(), "action", self._session.tenant, record.id)
        columns = self._columns(action, record.id, now, result)
        self._execute(insert(audit_log), columns | {"sealed_requested_action": sealed})

    def entries(
        self,
        name: str | None,
        limit: int | None,
        before: int | None = None,
        **wanted: Unpack[AuditFilter],
    ) -> list[AuditEntry]:
        query = select(audit_log, speaker_keys.c.name, speaker_keys.c.wrapped_key).outerjoin(
            speaker_keys, audit_log.c.speaker_id == speaker_keys.c.speaker_id
        )
        query = query.where(*_conditions(wanted))
        if name is not None:
            query = query.where(speaker_keys.c.name == name)
        if before is not None:
            query = query.where(audit_log.c.id < before)
        return [
            AuditEntry(
                *(row.time, row.action, row.name, row.decision, tuple(row.reasons.split())),
                *(row.speaker_score, row.bonafide_score, row.challenged, row.flagged),
                *(row.actor, row.id, self._hits(row), self._requested_action(row)),
                call_id=row.call_id,
            )
            for row in self._execute(query.order_by(audit_log.c.id.desc()).limit(limit)).all()
        ]

    def _columns(
        self, action: str, speaker_id: str | None, now: float, result: Result | None
    ) -> dict[str, object]:
        entry = {"time": now, "action": action, "speaker_id": speaker_id, "actor": self._actor}
        entry["call_id"] = self.call_id
        if result is None:
            return {**entry, "reasons": ""}
        scores = [(self._watched_id(hit), hit.score) for hit in result.watchlist_hits]
        return {
            **entry,
            "decision": result.decision.value,
            "reasons": " ".join(result.reasons),
            "speaker_score": result.speaker_score,
            "bonafide_score": result.bonafide_score,
            "challenged": result.challenged,
            "flagged": bool(scores),
            "watched_scores": json.dumps(scores) if scores else None,
        }

    def _watched_id(self, hit: WatchlistHit) -> str | None:
        named = watched.c.watchlist == hit.watchlist, watched.c.name == hit.name
        return self._execute(select(watched.c.id).where(*named)).scalar()

    def _hits(self, row: Row[Any]) -> tuple[WatchlistHit, ...]:
        names = select(watched.c.watchlist, watched.c.name)
        return tuple(
            WatchlistHit(voice.watchlist, voice.name, score)
            for voice_id, score in json.loads(row.watched_scores or "[]")
            for voice in self._execute(names.where(watched.c.id == voice_id))
        )

    def _requested_action(self, row: Row[Any]) -> str | None:
        if row.sealed_requested_action is None or row.wrapped_key is None:
            return None
        context = "action", self._session.tenant, row.speaker_id
        return unseal(
            unwrap_key(self._session, row), row.sealed_requested_action, *context
        ).decode()
