"""Enroll speech in a store, under its locks and watchlists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bonavox.evidence.records import Evidence, Voice
from bonavox.policy.announcements import announce_enrollment
from bonavox.policy.attempts import DAY_SECONDS
from bonavox.policy.claims import Claims
from bonavox.policy.joining import is_enough, join_clips, repeated
from bonavox.policy.reference import Reference
from bonavox.results import Decision, Reason, Result
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.store import SpeakerRecord


@dataclass
class Enroller:
    """One request to enroll speech under one name."""

    claims: Claims
    name: str
    record: SpeakerRecord | None
    """None until a clip of a new speaker is taken."""
    consent: str | None
    allow_watched: bool

    def enroll(self, clips: Sequence[Evidence], encoder_version: str) -> list[Result]:
        """Add the clips that pass, and give a result for each. A new speaker gets that encoder."""
        claims, record = self.claims, self.record
        if record is None:
            results = self._join(Reference(claims.recogniser_for(encoder_version)), clips)
        elif record.enrolled_at is None:
            results = self._continue(record, clips)
        else:
            results = [self._extend(record, clip) for clip in clips]
        return [
            claims.conclude("enroll", self.record, clip, replace(result, speaker=self.name))
            for clip, result in zip(clips, results, strict=True)
        ]

    def _join(self, reference: Reference, clips: Sequence[Evidence]) -> list[Result]:
        _, results = join_clips(reference, clips, self.claims.settings, self._vet)
        for clip, result in zip(clips, results, strict=True):
            if result:
                assert clip.voice is not None
                self._add(clip.voice)
        return results

    def _continue(self, record: SpeakerRecord, clips: Sequence[Evidence]) -> list[Result]:
        """Another voice is counted, so that strangers cannot try until one joins."""
        attempts = self.claims.attempts
        if (lock := attempts.lock(record)) is not None:
            return [lock] * len(clips)
        results = self._join(self.claims.reference(record), clips)
        for result in results:
            if Reason.DIFFERENT_SPEAKER in result.reasons:
                attempts.count(record, Decision.REJECT)
        if record.enrolled_at is not None:
            attempts.count(record, Decision.ACCEPT)
        return results

    def _extend(self, record: SpeakerRecord, clip: Evidence) -> Result:
        """Speech for a finished enrollment must pass verification, and counts as an attempt."""
        claims = self.claims
        reference = claims.reference(record)
        # A repeat is not counted, so that running a command twice locks nobody out.
        for refusal in (repeated(reference, clip), claims.attempts.refusal(record)):
            if refusal is not None:
                return refusal
        result = reference.judge(clip, claims.settings.false_accept_rate)
        if result:
            assert clip.voice is not None
            result = self._vet(reference.including(clip.voice), clip, result)
        if not result:
            claims.settle(record, clip, result)
            return result
        assert clip.voice is not None
        claims.attempts.count(record, Decision.ACCEPT)
        self._add(clip.voice)
        return replace(result, reasons=(Reason.SPEECH_ADDED,))

    def _vet(self, grown: Reference, clip: Evidence, result: Result) -> Result:
        """Refuse a watched voice, also one that comes in clips too short to be known alone."""
        assert clip.voice is not None
        assert grown.voiceprint is not None
        voiceprints = {**clip.voice.voiceprints, grown.recogniser.version: grown.voiceprint}
        whole = replace(clip, voice=replace(clip.voice, voiceprints=voiceprints))
        result = self.claims.screen(whole, self.claims.screen(clip, result))
        if result.watchlist_hits and not self.allow_watched:
            return replace(result, decision=Decision.REJECT, reasons=(Reason.WATCHED_VOICE,))
        return result

    def _add(self, voice: Voice) -> None:
        claims, record = self.claims, self.record
        speakers = claims.transaction.speakers
        if record is None:
            claims.transaction.set_encoder(voice.encoder_version, if_unset=True)
            self.record = record = speakers.add(self.name, voice.encoder_version, claims.now)
            voiceprint = voice.voiceprint
        else:
            added = voice.voiceprint_by(record.encoder_version)
            voiceprint = Voiceprint.from_bytes(record.voiceprint) + added
        record.voiceprint, record.last_used_at = voiceprint.to_bytes(), claims.now
        if record.enrolled_at is None and is_enough(voiceprint.seconds, claims.settings):
            record.enrolled_at = claims.now
            announce_enrollment(claims.transaction, claims.settings, claims.now, self.name)
        # One consent comes with each clip of a sitting. The same words on a later day renew it.
        recent = record.consent_at is not None and claims.now < record.consent_at + DAY_SECONDS
        if self.consent is not None and not (recent and self.consent == record.consent):
            speakers.add_consent(record, self.consent, claims.now)
        claims.move_on(record, voice, claims.settings.enrollment_seconds)
        speakers.save(record)
        claims.remember(record, voice, "enrolled")
