"""Redact results for a discreet caller.

That is one who must not find out scores, or whether a name exists or is locked.
"""

from dataclasses import replace

from bonavox.challenge.words import says_prompt
from bonavox.evidence.records import Evidence
from bonavox.policy.decisions import cannot_judge, defences, judge_genuineness
from bonavox.results import Decision, Defence, Reason, Result

NOBODY = Result(Decision.REJECT, (Reason.NOT_VERIFIED,))


def redact(result: Result, evidence: Evidence) -> Result:
    """Keep an accept. Replace any other result with one that follows from the audio alone."""
    if (retry := cannot_judge(evidence)) is not None:
        return retry
    answered = evidence.words is not None and says_prompt(evidence.words)
    if result:
        told = result
    elif evidence.words is not None and not answered:
        told = Result(Decision.REJECT, (Reason.WRONG_WORDS,))
    elif (alone := judge_genuineness(evidence)).decision is Decision.RETRY:
        told = alone
    else:
        told = NOBODY
    return Result(
        told.decision,
        told.reasons,
        speech_seconds=evidence.quality.speech_seconds,
        speaker=result.speaker,
        challenged=answered,
        defences=defences(evidence, Defence.VOICE, Defence.REUSE),
    )


def redact_alert(alarm: Result) -> Result:
    """Keep only the decision and reasons of the rejection that ends an accepted call."""
    return Result(alarm.decision, alarm.reasons)


def as_told(result: Result, evidence: Evidence) -> Result:
    """The full result, under the decision that a discreet caller is told. That is what counts.

    So another voice in inconclusive audio is an inconclusive attempt. To call it a rejection
    would tell the caller, of every other inconclusive attempt, that the voice matched.
    """
    told = redact(result, evidence)
    if told.decision is result.decision:
        return result
    return replace(result, decision=told.decision, reasons=(*result.reasons, *told.reasons))
