"""Manage who is in a store. Nothing here needs a model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

from bonavox._common.names import canonical_name
from bonavox.errors import ConflictError, InputError, NotFoundError, UnknownSpeakerError
from bonavox.evidence.records import Evidence
from bonavox.policy.attempts import Attempts, expiry_cutoff, is_locked
from bonavox.policy.decisions import defences
from bonavox.results import (
    AuditEntry,
    AuditFilter,
    Decision,
    Enrollment,
    OptOut,
    PersonalData,
    Reason,
    Result,
    Speaker,
    SpeakerCounts,
    SpeakerState,
    WatchedVoice,
)
from bonavox.settings import Settings
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.store import SpeakerRecord, Store, Transaction
from bonavox.store.speakers import Listed

_LEAST_SECONDS_NEEDED = 0.1


@dataclass
class Registry:
    """Looks after the speakers in a store."""

    store: Store
    settings: Settings
    clock: Callable[[], float]
    actor: str | None = None
    """The name that the audit log gives to whoever acts."""

    def speaker(self, name: str) -> Speaker:
        with self.transaction() as transaction:
            record = self.require(transaction, canonical_name(name))
            return self.describe(record, transaction.speakers.last_accepted_at(record))

    def speakers(
        self,
        *,
        after: str | None = None,
        limit: int | None = None,
        search: str | None = None,
        state: str | None = None,
    ) -> list[Speaker]:
        if state is not None and state not in list(SpeakerState):
            raise InputError(f"A speaker's state is one of {', '.join(SpeakerState)}.")
        with self.transaction() as transaction:
            found = transaction.speakers.page(
                self.clock(),
                after=after and canonical_name(after),
                limit=limit,
                search=_canonical_search(search),
                state=SpeakerState(state) if state else None,
            )
        return [self.describe(record, last_accepted_at) for record, last_accepted_at in found]

    def count_speakers(self, *, search: str | None = None) -> SpeakerCounts:
        with self.store.transaction(snapshot=True) as transaction:
            return transaction.speakers.counts(self.clock(), _canonical_search(search))

    def opt_outs(
        self, *, after: str | None = None, limit: int | None = None, search: str | None = None
    ) -> list[OptOut]:
        after, search = after and canonical_name(after), _canonical_search(search)
        with self.transaction() as transaction:
            return transaction.speakers.opt_outs(after=after, limit=limit, search=search)

    def enrollment(self, name: str, record: SpeakerRecord | None) -> Enrollment:
        """Say how much speech a name has and needs. A name without a record has none yet."""
        if record is None:
            return Enrollment(name, (), 0.0, self.settings.enrollment_seconds)
        seconds = 0.0 if record.private else Voiceprint.from_bytes(record.voiceprint).seconds
        missing = max(self.settings.enrollment_seconds - seconds, _LEAST_SECONDS_NEEDED)
        return Enrollment(name, (), seconds, missing if record.enrolled_at is None else 0.0)

    def delete(self, name: str) -> None:
        with self.transaction() as transaction:
            if not self._erase(transaction, canonical_name(name), "delete"):
                raise unknown_speaker(name)

    def opt_out(self, name: str) -> None:
        name = canonical_name(name)
        with self.transaction() as transaction:
            transaction.speakers.set_opt_out(name, self.clock())
            if not self._erase(transaction, name, "opt_out"):
                transaction.audit.add("opt_out", None, self.clock())

    def opt_in(self, name: str) -> None:
        with self.transaction() as transaction:
            transaction.speakers.set_opt_out(canonical_name(name), None)
            transaction.audit.add("opt_in", None, self.clock())

    def expire(self) -> int:
        with self.transaction() as transaction:
            names = transaction.speakers.unused_since(expiry_cutoff(self.settings, self.clock()))
        erased = 0
        for name in names:
            with self.transaction() as transaction:
                erased += self.find(transaction, name) is None
        return erased

    def unlock(self, name: str) -> None:
        with self.transaction() as transaction:
            record, now = self.require(transaction, canonical_name(name)), self.clock()
            Attempts(transaction, self.settings, now).unlock(record)
            transaction.audit.add("unlock", record.id, now)

    def export(self, name: str, *, voiceprint: bool = False) -> PersonalData:
        name = canonical_name(name)
        with self.transaction() as transaction:
            if (opted_out_at := transaction.speakers.opted_out_at(name)) is not None:
                return PersonalData(name, opted_out_at, None, None, None, 0, 0, ())
            record = self.require(transaction, name)
            transaction.audit.add("export", record.id, self.clock())
            shown = voiceprint and not record.private
            speaker = self.describe(record, transaction.speakers.last_accepted_at(record))
            return PersonalData(
                *(name, None, speaker, record.created_at),
                tuple(Voiceprint.from_bytes(record.voiceprint).mean.tolist()) if shown else None,
                sum(1 for _ in transaction.history.fingerprints(record)),
                len(transaction.history.attempt_numbers(record, "reject")),
                tuple(transaction.audit.entries(name, None)),
                tuple(transaction.speakers.consents(record)),
                len(transaction.history.attempt_numbers(record, "inconclusive")),
            )

    def audit_log(
        self,
        name: str | None = None,
        *,
        limit: int = 100,
        before: int | None = None,
        **wanted: Unpack[AuditFilter],
    ) -> list[AuditEntry]:
        if unknown := wanted.keys() - AuditFilter.__optional_keys__:
            raise InputError(f"The audit log has no filter named {unknown.pop()!r}.")
        if call := wanted.get("call"):
            wanted["call"] = canonical_name(call, "A call's id")
        with self.transaction() as transaction:
            return transaction.audit.entries(name and canonical_name(name), limit, before, **wanted)

    def watch(self, transaction: Transaction, key: tuple[str, str], clip: Evidence) -> Result:
        """Add speech that can be judged to a voice on a watchlist."""
        assert clip.voice is not None
        version, voiceprint = clip.voice.encoder_version, clip.voice.voiceprint
        known = transaction.watchlists.get(*key)
        transaction.set_encoder(version, if_unset=True)
        if known is not None:
            version = known.encoder_version
            voiceprint = Voiceprint.from_bytes(known.voiceprint) + clip.voice.voiceprint_by(version)
        transaction.watchlists.put(Listed(key, version, voiceprint.to_bytes()), self.clock())
        transaction.audit.add("watch", None, self.clock())
        seconds, ran = clip.quality.speech_seconds, defences(clip)
        return Result(Decision.ACCEPT, (Reason.SPEECH_ADDED,), speech_seconds=seconds, defences=ran)

    def watched(self) -> list[WatchedVoice]:
        with self.transaction() as transaction:
            return transaction.watchlists.voices()

    def unwatch(self, watchlist: str, name: str) -> None:
        with self.transaction() as transaction:
            if not transaction.watchlists.remove(*watched_key(watchlist, name)):
                raise NotFoundError(f"The watchlist {watchlist!r} has no voice named {name!r}.")
            transaction.audit.add("unwatch", None, self.clock())

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self.store.transaction(self.actor) as transaction:
            yield transaction

    def find(self, transaction: Transaction, name: str) -> SpeakerRecord | None:
        """Look a speaker up, and hold the name until the transaction ends.

        A speaker who has expired is erased, and not found.
        """
        record = transaction.speakers.get(name)
        if record and record.last_used_at <= expiry_cutoff(self.settings, self.clock()):
            self._erase(transaction, name, "expire")
            return None
        return record

    def require(self, transaction: Transaction, name: str) -> SpeakerRecord:
        if (record := self.find(transaction, name)) is None:
            raise unknown_speaker(name)
        return record

    def find_for_enrollment(
        self, transaction: Transaction, name: str, *, only_new: bool = False
    ) -> SpeakerRecord | None:
        record = self.find(transaction, name)
        if record and only_new:
            raise ConflictError(f"The name {name!r} is taken.")
        if transaction.speakers.opted_out_at(name) is not None:
            raise ConflictError(
                f"{name!r} has opted out, and cannot be enrolled until they opt in."
            )
        return record

    def _erase(self, transaction: Transaction, name: str, action: str) -> bool:
        if (speaker_id := transaction.speakers.erase(name)) is not None:
            transaction.audit.add(action, speaker_id, self.clock())
        return speaker_id is not None

    def describe(self, record: SpeakerRecord, last_accepted_at: float | None = None) -> Speaker:
        progress = self.enrollment(record.name, record)
        return Speaker(
            name=record.name,
            speech_seconds=progress.speech_seconds,
            seconds_needed=progress.seconds_needed,
            locked=is_locked(record, self.clock()),
            encoder=record.encoder_version,
            last_used_at=record.last_used_at,
            consent=record.consent,
            consent_at=record.consent_at,
            private=record.private,
            last_accepted_at=last_accepted_at,
        )


def _canonical_search(search: str | None) -> str | None:
    return canonical_name(search, "A search") if search and search.strip() else None


def watched_key(watchlist: str, name: str) -> tuple[str, str]:
    return canonical_name(watchlist, "A watchlist's name"), canonical_name(name)


def canonical_consent(consent: str) -> str:
    return canonical_name(consent, "The record of consent", 2000)


def unknown_speaker(name: str) -> UnknownSpeakerError:
    return UnknownSpeakerError(f"Nobody is enrolled as {name!r}.")
