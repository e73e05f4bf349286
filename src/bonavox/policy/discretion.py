"""What a caller may learn who must not find out scores, or whether a name exists or is locked."""

from bonavox.policy.decisions import defences, judge_genuineness, says_prompt
from bonavox.policy.evidence import Evidence
from bonavox.results import Decision, Defence, Reason, Result

NOBODY = Result(Decision.REJECT, (Reason.NOT_VERIFIED,))


def discreet(result: Result, evidence: Evidence) -> Result:
    """An accept; or else an answer that follows from the audio alone, whatever the store holds."""
    answered = evidence.words is not None and says_prompt(evidence.words)
    alone = judge_genuineness(evidence)
    if result:
        decision, reasons = result.decision, result.reasons
    elif alone.decision is Decision.RETRY:
        return alone
    elif evidence.words is not None and not answered:
        decision, reasons = Decision.REJECT, (Reason.WRONG_WORDS,)
    else:
        decision, reasons = Decision.REJECT, (Reason.NOT_VERIFIED,)
    return Result(
        decision,
        reasons,
        speech_seconds=evidence.quality.speech_seconds,
        speaker=result.speaker,
        challenged=answered,
        defences=defences(evidence, Defence.VOICE, Defence.REUSE),
    )
