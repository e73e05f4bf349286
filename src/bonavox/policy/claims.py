"""Decide claims against stored speakers. Every route to an accept of audio passes through here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bonavox.features.fingerprint import Fingerprint
from bonavox.policy.attempts import Attempts, expiry_cutoff, is_locked
from bonavox.policy.decisions import cannot_judge, is_reused, judge_claim
from bonavox.policy.evidence import Evidence, Voice
from bonavox.policy.index import Index
from bonavox.results import Decision, Defence, Reason, Result, WatchlistHit
from bonavox.settings import Settings
from bonavox.speaker.recogniser import Recogniser
from bonavox.speaker.scoring import SpeakerMatch
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.store import SpeakerRecord, Transaction

# A search that would pass at this many times its rate counts as an attempt on that speaker.
# Counting every search would let passers-by lock whoever is nearest.
_NEAR_MISS_FACTOR = 10
# Answers are short and alike, so a voiceprint built from them waits for more speech.
_MOVING_FACTOR = 2


@dataclass(frozen=True)
class Claims:
    """The rules for one transaction, at one time."""

    transaction: Transaction
    settings: Settings
    now: float
    recogniser_for: Callable[[str], Recogniser]
    watched: Index

    @property
    def attempts(self) -> Attempts:
        return Attempts(self.transaction, self.settings, self.now)

    def verify(self, record: SpeakerRecord, evidence: Evidence) -> Result:
        if (refusal := self.attempts.refusal(record)) is not None:
            return refusal
        result = self.judge(record, evidence, self.settings.false_accept_rate)
        self.settle(record, evidence, result.decision)
        return result

    def identify(self, evidence: Evidence, index: Index) -> tuple[SpeakerRecord | None, Result]:
        """The speaker among whose attempts the search counted, if any, and its result."""
        if (retry := cannot_judge(evidence)) is not None:
            return None, retry
        assert evidence.voice is not None
        candidates, size = index.search(self.transaction, evidence.voice)
        # Each speaker is one more chance for a stranger, so they share the rate.
        rate = self.settings.false_accept_rate / max(size, 1)
        for (name,), match in candidates:
            # Passing over the locked keeps a search from testing voices against them uncounted.
            if self._searchable(name, lock=False) is None:
                continue
            if match.margin(min(0.5, _NEAR_MISS_FACTOR * rate)) < 0:
                return None, _as_search(judge_claim(evidence, match, rate, reused=False))
            if (record := self._searchable(name, lock=True)) is None:
                break
            if (result := self.attempts.refusal(record)) is None:
                result = self.judge(record, evidence, rate)
                self.settle(record, evidence, result.decision)
            return record, replace(result, speaker=name) if result else _as_search(result)
        seconds = evidence.quality.speech_seconds
        return None, Result(Decision.REJECT, (Reason.NO_MATCH,), speech_seconds=seconds)

    def judge(
        self, record: SpeakerRecord, evidence: Evidence, rate: float, *, known_new: bool = False
    ) -> Result:
        """Counts nothing, and looks at no lock."""
        if (retry := cannot_judge(evidence)) is not None:
            return retry
        assert evidence.voice is not None
        reused = not known_new and self.has_heard(record, evidence.voice)
        return judge_claim(evidence, self.match(record, evidence.voice), rate, reused=reused)

    def settle(self, record: SpeakerRecord, evidence: Evidence, decision: Decision) -> int | None:
        """Count the attempt, and keep what an accept leaves. Returns a rejection's number."""
        number = self.attempts.count(record, decision)
        if decision is Decision.ACCEPT:
            assert evidence.voice is not None
            self.remember(record, evidence.voice, enrolling=False)
            if self.move_on(
                record, evidence.voice, _MOVING_FACTOR * self.settings.enrollment_seconds
            ):
                self.transaction.speakers.save(record)
        return number

    def move_on(self, record: SpeakerRecord, voice: Voice, seconds_needed: float) -> bool:
        """Build a voiceprint with the store's encoder, for a speaker who is on another one."""
        version = voice.encoder_version
        if version == record.encoder_version:
            return False
        built = voice.voiceprint
        if record.next_voiceprint and record.next_encoder_version == version:
            built += Voiceprint.from_bytes(record.next_voiceprint)
        record.next_encoder_version, record.next_voiceprint = version, built.to_bytes()
        if built.seconds >= seconds_needed:
            record.encoder_version, record.voiceprint = version, built.to_bytes()
            record.next_encoder_version = record.next_voiceprint = None
        return True

    def match(self, record: SpeakerRecord, voice: Voice) -> SpeakerMatch:
        version = record.encoder_version
        enrolled = Voiceprint.from_bytes(record.voiceprint)
        return self.recogniser_for(version).scorer.match(enrolled, voice.as_heard_by(version))

    def screen(self, evidence: Evidence, result: Result) -> Result:
        """Flag a voice that is on a watchlist."""
        if evidence.voice is None or cannot_judge(evidence) is not None:
            return result
        candidates, size = self.watched.search(self.transaction, evidence.voice)
        if size == 0:
            return result
        rate = self.settings.watchlist_false_hit_rate / size
        hits = tuple(
            WatchlistHit(watchlist, name, match.score)
            for (watchlist, name), match in candidates
            if match.margin(rate) >= 0
        )
        return replace(result, watchlist_hits=hits, defences=(*result.defences, Defence.WATCHLIST))

    def has_heard(self, record: SpeakerRecord, voice: Voice) -> bool:
        known = self.transaction.history.fingerprints(record)
        return is_reused(voice, map(Fingerprint.from_bytes, known))

    def remember(self, record: SpeakerRecord, voice: Voice, *, enrolling: bool) -> None:
        fingerprint = voice.fingerprint.to_bytes()
        self.transaction.history.add_fingerprint(record, fingerprint, from_enrollment=enrolling)

    def _searchable(self, name: str, *, lock: bool) -> SpeakerRecord | None:
        record = self.transaction.speakers.get(name, lock=lock)
        if record is None or record.private or is_locked(record, self.now):
            return None
        return record if record.last_used_at > expiry_cutoff(self.settings, self.now) else None


def _as_search(result: Result) -> Result:
    reasons = (Reason.NO_MATCH if r is Reason.DIFFERENT_SPEAKER else r for r in result.reasons)
    return replace(result, reasons=tuple(reasons))
