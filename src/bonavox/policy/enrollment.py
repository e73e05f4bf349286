"""Decide which recordings join a voiceprint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bonavox.policy.claims import Claims
from bonavox.policy.decisions import defences, judge_genuineness
from bonavox.policy.evidence import Evidence, Voice
from bonavox.results import Decision, Defence, Reason, Result
from bonavox.speaker.scoring import SpeakerMatch
from bonavox.speaker.voiceprint import Voiceprint
from bonavox.store import SpeakerRecord

# An unfinished voiceprint is too thin for a full verification, so a clip only has to be more
# like that speaker than like a stranger.
_MIN_JOINING_SCORE = 0.0


def judge_new_clip(evidence: Evidence, match: SpeakerMatch | None) -> Result:
    """Whether a clip may join an unfinished voiceprint, given its match with what there is."""
    result = judge_genuineness(evidence)
    if not result or match is None:
        return result
    if not match.score >= _MIN_JOINING_SCORE:
        result = replace(result, decision=Decision.REJECT, reasons=(Reason.DIFFERENT_SPEAKER,))
    return replace(result, speaker_score=match.score, defences=defences(evidence, Defence.VOICE))


def enroll(
    claims: Claims,
    name: str,
    record: SpeakerRecord | None,
    clips: Sequence[Evidence],
    consent: str | None,
) -> tuple[SpeakerRecord | None, list[Result]]:
    """Add the clips that pass, and give a result for each."""
    finished = record is not None and record.enrolled_at is not None
    results = {}
    for index in _most_typical_first(clips, claims):
        clip = clips[index]
        result = _judge(claims, record, clip, finished=finished)
        if result:
            assert clip.voice is not None
            record = _add(claims, record, name, clip.voice, consent)
            result = replace(result, reasons=(Reason.SPEECH_ADDED,))
        results[index] = result = replace(claims.screen(clip, result), speaker=name)
        claims.transaction.audit.add("enroll", record.id if record else None, claims.now, result)
    return record, [results[index] for index in range(len(clips))]


def _judge(
    claims: Claims, record: SpeakerRecord | None, evidence: Evidence, *, finished: bool
) -> Result:
    voice = evidence.voice
    if record and voice and claims.has_heard(record, voice):
        # Unscored and uncounted, so that running a command twice locks nobody out.
        seconds, ran = evidence.quality.speech_seconds, (Defence.REUSE,)
        return Result(
            Decision.REJECT, (Reason.REUSED_RECORDING,), speech_seconds=seconds, defences=ran
        )
    if record is None or not finished:
        return judge_new_clip(evidence, claims.match(record, voice) if record and voice else None)
    if (result := claims.attempts.refusal(record)) is None:
        result = claims.judge(record, evidence, claims.settings.false_accept_rate, known_new=True)
        claims.attempts.count(record, result.decision)
    return result


def _add(
    claims: Claims, record: SpeakerRecord | None, name: str, voice: Voice, consent: str | None
) -> SpeakerRecord:
    transaction, needed = claims.transaction, claims.settings.enrollment_seconds
    if record is None:
        transaction.set_encoder(voice.encoder_version, if_unset=True)
        record = transaction.speakers.add(name, voice.encoder_version, claims.now)
        voiceprint = voice.voiceprint
    else:
        added = voice.as_heard_by(record.encoder_version)
        voiceprint = Voiceprint.from_bytes(record.voiceprint) + added
    record.voiceprint, record.last_used_at = voiceprint.to_bytes(), claims.now
    if record.enrolled_at is None and voiceprint.seconds >= needed:
        record.enrolled_at = claims.now
    if consent is not None and consent != record.consent:
        record.consent, record.consent_at = consent, claims.now
    claims.move_on(record, voice, needed)
    transaction.speakers.save(record)
    claims.remember(record, voice, enrolling=True)
    return record


def _most_typical_first(clips: Sequence[Evidence], claims: Claims) -> list[int]:
    """So that one stray clip is the one refused, even when it was given first."""
    voices = {index: clip.voice for index, clip in enumerate(clips) if clip.voice}
    agreement = np.zeros(len(clips))
    if len(voices) > 2:
        scorer = claims.recogniser_for(next(iter(voices.values())).encoder_version).scorer
        directions = scorer.space.directions([voice.voiceprint for voice in voices.values()])
        agreement[list(voices)] = directions @ directions.sum(axis=0)
    order: list[int] = np.argsort(-agreement, kind="stable").tolist()
    return order
