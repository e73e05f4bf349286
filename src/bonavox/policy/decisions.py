"""Thresholds, and the joint decision over the voice and its genuineness."""

from dataclasses import replace

import numpy as np

from bonavox.audio import Quality
from bonavox.challenge.words import says_prompt
from bonavox.evidence.records import MIN_SPEECH_SECONDS, Evidence
from bonavox.policy.turns import holds_several
from bonavox.results import Decision, Defence, Reason, Result
from bonavox.speaker.scoring import SpeakerMatch

MIN_SNR_DB = 14.0
MAX_CLIPPED_SHARE = 0.1
# How the ASVspoof 5 costs weigh a stranger against a fake.
_LOG_SHARES = np.log([0.16, 0.84])


def quality_problems(quality: Quality) -> tuple[Reason, ...]:
    if quality.speech_seconds == 0:
        return (Reason.NO_SPEECH,)
    if quality.speech_seconds < MIN_SPEECH_SECONDS:
        return (Reason.TOO_LITTLE_SPEECH,)
    found = {
        Reason.CLIPPED: quality.clipped_share > MAX_CLIPPED_SHARE,
        Reason.TOO_NOISY: quality.snr_db < MIN_SNR_DB,
    }
    return tuple(reason for reason, applies in found.items() if applies)


def cannot_judge(evidence: Evidence) -> Result | None:
    """A retry, if that is the answer. It costs no attempt, so it shows no score."""
    reasons = quality_problems(evidence.quality)
    if not reasons and evidence.voice and holds_several(evidence.voice):
        reasons = (Reason.SEVERAL_SPEAKERS,)
    seconds = evidence.quality.speech_seconds
    ran = (Defence.QUALITY, Defence.ONE_SPEAKER) if evidence.voice else (Defence.QUALITY,)
    return (
        Result(Decision.RETRY, reasons, speech_seconds=seconds, defences=ran) if reasons else None
    )


def defences(evidence: Evidence, *further: Defence) -> tuple[Defence, ...]:
    """Those that gathering this evidence ran, and `further` ones."""
    genuineness = evidence.genuineness
    ran = {
        Defence.QUALITY: evidence.quality,
        Defence.ONE_SPEAKER: evidence.voice,
        Defence.SYNTHESIS: genuineness,
        Defence.REPLAY: genuineness and genuineness.replay,
        Defence.WORDS: evidence.words,
    }
    return tuple(defence for defence in Defence if ran.get(defence) or defence in further)


def judge_genuineness(evidence: Evidence) -> Result:
    """Genuine, spoofed, or inconclusive where the speech shows neither."""
    if (retry := cannot_judge(evidence)) is not None:
        return retry
    return _conclude(evidence, _signs_of_spoofing(evidence))


def judge_claim(
    evidence: Evidence,
    match: SpeakerMatch,
    false_accept_rate: float,
    *,
    reused: bool,
    encoder_version: str | None = None,
) -> Result:
    """Is this that speaker, and genuine? What is plainly wrong is rejected, on any line.

    Where the detector has a fusion for the encoder of `match`, a close match counts towards
    genuine, and a narrow one against it.
    """
    assert evidence.genuineness is not None
    synthesis = evidence.genuineness.synthesis
    answered = evidence.words is not None and says_prompt(evidence.words)
    faults = {
        Reason.WRONG_WORDS: evidence.words is not None and not answered,
        Reason.REUSED_RECORDING: reused,
        Reason.DIFFERENT_SPEAKER: not match.margin(false_accept_rate) >= 0,
    }
    failed = [reason for reason, applies in faults.items() if applies]
    fusion = synthesis.fusions.get(encoder_version or "")
    credit = fusion.credit(match.score) if fusion else 0.0
    failed += _signs_of_spoofing(evidence)
    result = _conclude(evidence, failed, Defence.VOICE, Defence.REUSE, credit=credit)
    words = [Reason.WORDS_MATCH] if answered and result else []
    passed = (Reason.VOICE_MATCHES, *result.reasons, *words)
    scores = np.array([match.score, synthesis.score + credit])
    return replace(
        result,
        reasons=result.reasons if result.decision is Decision.REJECT else passed,
        challenged=answered,
        speaker_score=match.score,
        score=-float(np.logaddexp.reduce(_LOG_SHARES - scores)),
    )


def judge_likeness(match: SpeakerMatch, false_accept_rate: float, speech_seconds: float) -> Result:
    same = match.margin(false_accept_rate) >= 0
    return Result(
        Decision.ACCEPT if same else Decision.REJECT,
        (Reason.VOICE_MATCHES if same else Reason.DIFFERENT_SPEAKER,),
        speaker_score=match.score,
        speech_seconds=speech_seconds,
        defences=(Defence.QUALITY, Defence.ONE_SPEAKER, Defence.VOICE),
    )


def _conclude(
    evidence: Evidence, failed: list[Reason], *further: Defence, credit: float = 0.0
) -> Result:
    """To pass, the detector's score and the `credit` must reach the bar for genuine speech."""
    genuineness = evidence.genuineness
    assert genuineness is not None
    synthesis = genuineness.synthesis
    if failed:
        decision, reasons = Decision.REJECT, tuple(failed)
    elif synthesis.score + credit >= synthesis.genuine_from:
        decision, reasons = Decision.ACCEPT, (Reason.SOUNDS_GENUINE,)
    else:
        decision, reasons = Decision.RETRY, (Reason.INCONCLUSIVE,)
    return Result(
        decision,
        reasons,
        bonafide_score=synthesis.score,
        replay_score=genuineness.replay.score if genuineness.replay else None,
        speech_seconds=evidence.quality.speech_seconds,
        suspect_stretches=synthesis.stretches,
        defences=defences(evidence, *further),
    )


def _signs_of_spoofing(evidence: Evidence) -> list[Reason]:
    """A score that is no number counts as one."""
    assert evidence.genuineness is not None
    findings = {
        Reason.SYNTHETIC_SPEECH: evidence.genuineness.synthesis,
        Reason.LOUDSPEAKER_REPLAY: evidence.genuineness.replay,
    }
    return [reason for reason, found in findings.items() if found and not found.margin >= 0]
