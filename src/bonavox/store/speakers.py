"""Speakers' names, keys and voiceprints. A voiceprint crosses here as bytes."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, bindparam, delete, func, insert, select, update

from bonavox.results import Consent, OptOut, SpeakerCounts, SpeakerState
from bonavox.store.calls import Calls
from bonavox.store.schema import (
    ERASED_WITH_SPEAKER,
    audit_log,
    challenges,
    earlier_consents,
    opt_outs,
    speaker_keys,
    speakers,
    token_flows,
)
from bonavox.store.sealing import new_key, seal, unseal
from bonavox.store.searching import contains
from bonavox.store.session import Session

PRIVATE_VERSION_PREFIX = "private:"

_JOINED = speakers.join(speaker_keys, speakers.c.id == speaker_keys.c.speaker_id)
_RECORDS = select(speakers, speaker_keys).select_from(_JOINED)
_NAMED = _RECORDS.where(speaker_keys.c.name == bindparam("name"))
_SEARCHABLE = (
    speakers.c.enrolled_at.is_not(None),
    ~speakers.c.encoder_version.startswith(PRIVATE_VERSION_PREFIX),
)
_ACCEPTING_ACTIONS = "verify", "identify", "call", "private_verify"
_LAST_ACCEPTED_AT = (
    select(audit_log.c.time)
    .where(audit_log.c.speaker_id == speakers.c.id, audit_log.c.decision == "accept")
    .where(audit_log.c.action.in_(_ACCEPTING_ACTIONS))
    .order_by(audit_log.c.id.desc())
    .limit(1)
    .scalar_subquery()
    .label("last_accepted_at")
)


class Listed(NamedTuple):
    """A voiceprint as a search needs it."""

    key: tuple[str, ...]
    encoder_version: str
    voiceprint: bytes


@dataclass
class SpeakerRecord:
    """Changes last once they are saved."""

    id: str
    name: str
    encoder_version: str
    key: bytes = field(repr=False)
    voiceprint: bytes = field(repr=False)
    created_at: float
    last_used_at: float
    enrolled_at: float | None = None
    rejections_in_a_row: int = 0
    locked_until: float = 0.0
    needs_unlock: bool = False
    refilled_at: float = 0.0
    """When the allowance of inconclusive attempts is whole again."""
    paused_until: float = 0.0
    """The end of the lock that inconclusive attempts have caused."""
    consent: str | None = None
    consent_at: float | None = None
    next_encoder_version: str | None = None
    next_voiceprint: bytes | None = field(default=None, repr=False)
    """What accepted speech has built so far with the store's newer encoder."""

    @property
    def private(self) -> bool:
        return self.encoder_version.startswith(PRIVATE_VERSION_PREFIX)


def unwrap_key(session: Session, row: Row[Any]) -> bytes:
    """A speaker's own key, from a row with the columns of `speaker_keys`."""
    context = ("key", session.tenant, row.speaker_id, row.name)
    return unseal(session.master_key, row.wrapped_key, *context)


def _in_state(state: SpeakerState, now: float) -> ColumnElement[bool]:
    """Few speakers are locked or incomplete, so the condition starts from those few."""
    own = speakers.alias().c
    locked = own.needs_unlock | (own.locked_until > now) | (own.paused_until > now)
    incomplete = own.enrolled_at.is_(None)
    if state is SpeakerState.ENROLLED:
        return speaker_keys.c.speaker_id.not_in(select(own.id).where(locked | incomplete))
    wanted = locked if state is SpeakerState.LOCKED else incomplete & ~locked
    return speaker_keys.c.speaker_id.in_(select(own.id).where(wanted))


class Speakers:
    def __init__(self, session: Session) -> None:
        self._session, self._execute = session, session.connection.execute

    def get(self, name: str, *, lock: bool = True) -> SpeakerRecord | None:
        if lock:
            self._session.lock(name)
        row = self._execute(_NAMED, {"name": name}).one_or_none()
        return None if row is None else self._open(row)

    def page(
        self,
        now: float,
        *,
        after: str | None,
        limit: int | None,
        search: str | None,
        state: SpeakerState | None,
    ) -> list[tuple[SpeakerRecord, float | None]]:
        """List speakers by name, each with the time at which they were last accepted."""
        name = self._session.by_code_point(speaker_keys.c.name)
        query = _RECORDS.add_columns(_LAST_ACCEPTED_AT).order_by(name).limit(limit)
        query = query.where(name > (after or ""), contains(self._session, name, search))
        rows = self._execute(query if state is None else query.where(_in_state(state, now)))
        return [(self._open(row), row.last_accepted_at) for row in rows]

    def last_accepted_at(self, record: SpeakerRecord) -> float | None:
        own = select(_LAST_ACCEPTED_AT).select_from(speakers).where(speakers.c.id == record.id)
        return self._execute(own).scalar()

    def counts(self, now: float, search: str | None) -> SpeakerCounts:
        def count(name: ColumnElement[str], *conditions: ColumnElement[bool]) -> int:
            found = select(func.count(name)).where(contains(self._session, name, search))
            return self._execute(found.where(*conditions)).scalar_one()

        everyone = count(speaker_keys.c.name, speaker_keys.c.speaker_id == speakers.c.id)
        incomplete = count(speaker_keys.c.name, _in_state(SpeakerState.INCOMPLETE, now))
        locked = count(speaker_keys.c.name, _in_state(SpeakerState.LOCKED, now))
        enrolled = everyone - incomplete - locked
        return SpeakerCounts(enrolled, incomplete, locked, count(opt_outs.c.name))

    def unused_since(self, time: float) -> list[str]:
        names = select(speaker_keys.c.name).select_from(_JOINED)
        return list(self._execute(names.where(speakers.c.last_used_at <= time)).scalars())

    def changed_since(self, revision: int) -> Iterator[Listed]:
        changed = _RECORDS.where(speakers.c.revision > revision, *_SEARCHABLE)
        for row in self._execute(changed, execution_options={"yield_per": 2000}):
            voiceprint = self._unseal(
                self._key(row), row, row.encoder_version, row.sealed_voiceprint
            )
            yield Listed((row.name,), row.encoder_version, voiceprint)

    def listed_keys(self) -> set[tuple[str, ...]]:
        names = select(speaker_keys.c.name).select_from(_JOINED).where(*_SEARCHABLE)
        return set(map(tuple, self._execute(names)))

    def add(self, name: str, encoder_version: str, now: float) -> SpeakerRecord:
        """Add a speaker, whose voiceprint must still be saved."""
        record = SpeakerRecord(uuid.uuid4().hex, name, encoder_version, new_key(), b"", now, now)
        # Data put back from an old backup leaves later speakers a name and nothing else.
        self._execute(delete(speaker_keys).where(speaker_keys.c.name == name))
        wrapped = self._wrap(self._session.master_key, record.key, record.id, name)
        self._execute(
            insert(speaker_keys), {"speaker_id": record.id, "name": name, "wrapped_key": wrapped}
        )
        columns = self._counters(record) | self._sealed(record)
        self._execute(insert(speakers), {"id": record.id, "created_at": now, **columns})
        return record

    def save_counters(self, record: SpeakerRecord) -> None:
        self._execute(update(speakers).where(speakers.c.id == record.id), self._counters(record))

    def save(self, record: SpeakerRecord) -> None:
        columns = self._counters(record) | self._sealed(record)
        columns["revision"] = self._session.next_revision()
        self._execute(update(speakers).where(speakers.c.id == record.id), columns)

    def add_consent(self, record: SpeakerRecord, text: str, now: float) -> None:
        """Make this the latest, and keep the one before. The record still needs saving."""
        if record.consent is not None:
            sealed = self._sealed(record)["sealed_consent"]
            earlier = {"speaker_id": record.id, "sealed": sealed, "time": record.consent_at}
            self._execute(insert(earlier_consents), earlier)
        record.consent, record.consent_at = text, now

    def consents(self, record: SpeakerRecord) -> list[Consent]:
        """List all consents that a speaker gave, earliest first."""
        own = select(earlier_consents).where(earlier_consents.c.speaker_id == record.id)
        given = [
            Consent(self._open_consent(record, row.sealed), row.time)
            for row in self._execute(own.order_by(earlier_consents.c.id))
        ]
        if record.consent is not None and record.consent_at is not None:
            given.append(Consent(record.consent, record.consent_at))
        return given

    def erase(self, name: str) -> str | None:
        """Erase a speaker and return their id. It opens nothing, so a damaged record goes too."""
        self._session.lock(name)
        self._execute(delete(token_flows).where(token_flows.c.name == name))
        named = select(speaker_keys.c.speaker_id).where(speaker_keys.c.name == name)
        speaker_id: str | None = self._execute(named).scalar()
        Calls(self._session).forget(name)
        if speaker_id is not None:
            # The telephone system knows who made a call, so its id would name the speaker.
            logged = audit_log.c.speaker_id == speaker_id, audit_log.c.call_id.is_not(None)
            self._execute(update(audit_log).where(*logged).values(call_id=None))
            for table in ERASED_WITH_SPEAKER:
                self._execute(delete(table).where(table.c.speaker_id == speaker_id))
            self._execute(delete(speakers).where(speakers.c.id == speaker_id))
            self._execute(delete(challenges).where(challenges.c.name == name))
            self._session.next_revision(erasure=True)
        return speaker_id

    def opted_out_at(self, name: str) -> float | None:
        return self._execute(select(opt_outs.c.time).where(opt_outs.c.name == name)).scalar()

    def opt_outs(self, *, after: str | None, limit: int | None, search: str | None) -> list[OptOut]:
        name = self._session.by_code_point(opt_outs.c.name)
        query = select(opt_outs).where(name > (after or ""), contains(self._session, name, search))
        return [OptOut(*row) for row in self._execute(query.order_by(name).limit(limit))]

    def set_opt_out(self, name: str, time: float | None) -> None:
        self._session.lock(name)
        self._execute(delete(opt_outs).where(opt_outs.c.name == name))
        if time is not None:
            self._execute(insert(opt_outs), {"name": name, "time": time})

    def rewrap(self, master_key: bytes) -> None:
        changes = [
            {"id": row.speaker_id, "wrapped_key": self._wrap(master_key, self._key(row), *row[:2])}
            for row in self._execute(select(speaker_keys))
        ]
        if changes:
            change = update(speaker_keys).where(speaker_keys.c.speaker_id == bindparam("id"))
            self._execute(change, changes)

    def _wrap(self, master_key: bytes, key: bytes, speaker_id: str, name: str) -> bytes:
        return seal(master_key, key, "key", self._session.tenant, speaker_id, name)

    def _key(self, row: Row[Any]) -> bytes:
        return unwrap_key(self._session, row)

    def _unseal(self, key: bytes, row: Row[Any], version: str, sealed: bytes) -> bytes:
        return unseal(key, sealed, "voiceprint", self._session.tenant, row.id, version)

    def _open(self, row: Row[Any]) -> SpeakerRecord:
        key = self._key(row)
        voiceprint = self._unseal(key, row, row.encoder_version, row.sealed_voiceprint)
        record = SpeakerRecord(
            row.id, row.name, row.encoder_version, key, voiceprint, row.created_at, row.last_used_at
        )
        record.enrolled_at, record.rejections_in_a_row = row.enrolled_at, row.rejections_in_a_row
        record.locked_until, record.needs_unlock = row.locked_until, row.needs_unlock
        record.refilled_at, record.paused_until = row.refilled_at, row.paused_until
        if row.sealed_consent is not None:
            record.consent = self._open_consent(record, row.sealed_consent)
            record.consent_at = row.consent_at
        if (version := row.next_encoder_version) is not None:
            record.next_encoder_version = version
            record.next_voiceprint = self._unseal(key, row, version, row.sealed_next_voiceprint)
        return record

    def _open_consent(self, record: SpeakerRecord, sealed: bytes) -> str:
        return unseal(record.key, sealed, "consent", self._session.tenant, record.id).decode()

    def _counters(self, record: SpeakerRecord) -> dict[str, object]:
        locks = ("rejections_in_a_row", "locked_until", "needs_unlock")
        names = (*locks, "refilled_at", "paused_until", "last_used_at")
        return {name: getattr(record, name) for name in names}

    def _sealed(self, record: SpeakerRecord) -> dict[str, object]:
        def sealed(content: bytes | None, kind: str, *version: str) -> bytes | None:
            context = (kind, self._session.tenant, record.id, *version)
            return None if content is None else seal(record.key, content, *context)

        next_version = record.next_encoder_version
        return {
            "enrolled_at": record.enrolled_at,
            "encoder_version": record.encoder_version,
            "sealed_voiceprint": sealed(record.voiceprint, "voiceprint", record.encoder_version),
            "sealed_consent": sealed(
                record.consent.encode() if record.consent else None, "consent"
            ),
            "consent_at": record.consent_at,
            "next_encoder_version": next_version,
            "sealed_next_voiceprint": sealed(
                record.next_voiceprint, "voiceprint", next_version or ""
            ),
        }
