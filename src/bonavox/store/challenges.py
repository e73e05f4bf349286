"""Single-use challenges: spoken prompts, and the private mode's nonces."""

from dataclasses import asdict, dataclass, fields
from typing import Literal

from sqlalchemy import delete, insert, select, update

from bonavox.store.schema import challenges
from bonavox.store.session import Session

ChallengeKind = Literal["spoken", "private"]


@dataclass(frozen=True)
class ChallengeRecord:
    id: str
    name: str
    kind: ChallengeKind
    prompt: str
    issued_at: float
    expires_at: float
    charge: int | None = None
    """The rejection that was counted in advance for it."""
    spent: bool = False


class Challenges:
    def __init__(self, session: Session) -> None:
        self._session, self._execute = session, session.connection.execute

    def add(self, record: ChallengeRecord) -> None:
        self._execute(insert(challenges), asdict(record))

    def issued_since(self, name: str, time: float) -> list[float]:
        """List when each challenge was issued, earliest first."""
        self._session.lock(name)
        recent = (challenges.c.name == name, challenges.c.issued_at > time)
        return sorted(self._execute(select(challenges.c.issued_at).where(*recent)).scalars())

    def drop_issued_before(self, time: float) -> None:
        # Skipping rows that others hold keeps two replicas from waiting on each other.
        old = select(challenges.c.id).where(challenges.c.issued_at <= time)
        self._execute(
            delete(challenges).where(challenges.c.id.in_(old.with_for_update(skip_locked=True)))
        )

    def get(self, challenge_id: str) -> ChallengeRecord | None:
        if not challenge_id.isalnum():
            return None
        columns = (challenges.c[field.name] for field in fields(ChallengeRecord))
        row = self._execute(select(*columns).where(challenges.c.id == challenge_id)).one_or_none()
        return None if row is None else ChallengeRecord(*row)

    def spend(self, challenge_id: str) -> bool:
        """Mark a challenge as used. Of all who try, only one gets True."""
        unspent = update(challenges).where(challenges.c.id == challenge_id, ~challenges.c.spent)
        return self._execute(unspent, {"spent": True}).rowcount == 1
