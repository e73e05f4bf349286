"""What a speaker's earlier attempts left: fingerprints of recordings, and counted failures."""

from collections.abc import Iterator

from sqlalchemy import delete, func, insert, select

from bonavox.results import Decision
from bonavox.store.schema import attempts, fingerprints
from bonavox.store.sealing import seal, unseal
from bonavox.store.session import Session
from bonavox.store.speakers import SpeakerRecord

KEPT_FINGERPRINTS = 1000


class History:
    def __init__(self, session: Session) -> None:
        self._tenant, self._execute = session.tenant, session.connection.execute

    def fingerprints(self, record: SpeakerRecord) -> Iterator[bytes]:
        held = select(fingerprints.c.sealed).where(fingerprints.c.speaker_id == record.id)
        with self._execute(held) as rows:
            for (sealed,) in rows:
                yield unseal(record.key, sealed, "fingerprint", self._tenant, record.id)

    def add_fingerprint(
        self, record: SpeakerRecord, fingerprint: bytes, *, from_enrollment: bool
    ) -> None:
        """Those of enrollment recordings are kept for good; of the others, the latest."""
        sealed = seal(record.key, fingerprint, "fingerprint", self._tenant, record.id)
        self._execute(
            insert(fingerprints),
            {"speaker_id": record.id, "from_enrollment": from_enrollment, "sealed": sealed},
        )
        surplus = (
            select(fingerprints.c.id)
            .where(fingerprints.c.speaker_id == record.id, ~fingerprints.c.from_enrollment)
            .order_by(fingerprints.c.id.desc())
            .offset(KEPT_FINGERPRINTS)
        )
        self._execute(delete(fingerprints).where(fingerprints.c.id.in_(surplus)))

    def add_attempt(self, record: SpeakerRecord, decision: Decision, now: float) -> int:
        """Returns its number."""
        values = {"speaker_id": record.id, "decision": decision.value, "time": now}
        number: int = self._execute(insert(attempts).returning(attempts.c.id), values).scalar_one()
        return number

    def attempts_since(self, record: SpeakerRecord, decision: Decision, time: float) -> int:
        """Counts the later attempts of that kind, and drops the earlier ones."""
        same_kind = (attempts.c.speaker_id == record.id, attempts.c.decision == decision.value)
        self._execute(delete(attempts).where(*same_kind, attempts.c.time <= time))
        return self._execute(select(func.count()).where(*same_kind)).scalar_one()

    def rejections(self, record: SpeakerRecord) -> list[int]:
        """Their numbers, in order."""
        rejected = (
            attempts.c.speaker_id == record.id,
            attempts.c.decision == Decision.REJECT.value,
        )
        return sorted(self._execute(select(attempts.c.id).where(*rejected)).scalars())

    def drop_attempts(self, record: SpeakerRecord, number: int | None = None) -> None:
        """That one, or all."""
        dropped = delete(attempts).where(attempts.c.speaker_id == record.id)
        self._execute(dropped if number is None else dropped.where(attempts.c.id == number))
