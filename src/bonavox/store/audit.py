"""The audit log. It holds ids and never names, so an erasure leaves it anonymous."""

from sqlalchemy import insert, select

from bonavox.results import AuditEntry, Result
from bonavox.store.schema import audit_log, speaker_keys
from bonavox.store.session import Session


class AuditLog:
    def __init__(self, session: Session, actor: str | None) -> None:
        self._execute, self._actor = session.connection.execute, actor

    def add(
        self, action: str, speaker_id: str | None, now: float, result: Result | None = None
    ) -> None:
        entry = {"time": now, "action": action, "speaker_id": speaker_id, "actor": self._actor}
        verdict: dict[str, object] = {"reasons": ""}
        if result is not None:
            verdict = {
                "decision": result.decision.value,
                "reasons": " ".join(result.reasons),
                "speaker_score": result.speaker_score,
                "bonafide_score": result.bonafide_score,
                "challenged": result.challenged,
                "flagged": bool(result.watchlist_hits),
            }
        self._execute(insert(audit_log), entry | verdict)

    def entries(
        self, name: str | None, limit: int | None, before: int | None = None
    ) -> list[AuditEntry]:
        query = select(audit_log, speaker_keys.c.name).outerjoin(
            speaker_keys, audit_log.c.speaker_id == speaker_keys.c.speaker_id
        )
        if name is not None:
            query = query.where(speaker_keys.c.name == name)
        if before is not None:
            query = query.where(audit_log.c.id < before)
        return [
            AuditEntry(
                *(row.time, row.action, row.name, row.decision, tuple(row.reasons.split())),
                *(row.speaker_score, row.bonafide_score, row.challenged, row.flagged),
                *(row.actor, row.id),
            )
            for row in self._execute(query.order_by(audit_log.c.id.desc()).limit(limit))
        ]
