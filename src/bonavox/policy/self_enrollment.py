"""Enroll whoever holds an enrollment token: under a free name, from one recording, or not at all.

A token never touches a stored speaker, and one that is abandoned leaves no half of a voiceprint.
"""

from dataclasses import replace

from bonavox.evidence.records import Evidence
from bonavox.policy.claims import Claims
from bonavox.policy.decisions import cannot_judge
from bonavox.policy.enrollment import Enroller
from bonavox.policy.joining import is_enough
from bonavox.policy.token_flows import Flows, outcome_of
from bonavox.results import Decision, Reason, Result
from bonavox.store import SpeakerRecord
from bonavox.store.token_flows import FlowRecord

TRIES = 5
LIFETIME_SECONDS = 600
CONSENT = "I agree that a voiceprint is made from my recording and stored, to recognise my voice."


def enroll_newcomer(
    claims: Claims, flows: Flows, flow: FlowRecord, holder: SpeakerRecord | None, clip: Evidence
) -> Result:
    """Judge a try, settle the flow, and return the full result. `holder` has the name already."""
    earlier = outcome_of(flow)
    # Otherwise a watched person could go on until one recording slips past the watchlist.
    watched = earlier if earlier is not None and Reason.WATCHED_VOICE in earlier.reasons else None
    taken = Result(Decision.REJECT, (Reason.NAME_TAKEN,)) if holder else None
    refusal = next((r for r in (taken, _too_poor(claims, clip), watched) if r is not None), None)
    if refusal is not None:
        result = claims.conclude("enroll", None, clip, replace(refusal, speaker=flow.name))
    else:
        assert clip.voice is not None
        consent = f"Ticked on the enrollment page: {flow.consent}"
        enroller = Enroller(claims, flow.name, None, consent, allow_watched=False)
        (result,) = enroller.enroll([clip], clip.voice.encoder_version)
    flows.settle(flow, _bare(result) if watched is None else watched, final=holder is not None)
    return result


def told_to_newcomer(result: Result) -> Result:
    """Hide why a voice was refused, so that the page is no test bench for fakes or watchlists."""
    if result.decision is Decision.REJECT and Reason.NAME_TAKEN not in result.reasons:
        return Result(Decision.REJECT, (Reason.NOT_VERIFIED,), speaker=result.speaker)
    return _bare(result)


def _too_poor(claims: Claims, clip: Evidence) -> Result | None:
    if (retry := cannot_judge(clip)) is not None:
        return retry
    assert clip.voice is not None
    if is_enough(seconds := clip.voice.voiceprint.seconds, claims.settings):
        return None
    return Result(Decision.RETRY, (Reason.TOO_LITTLE_SPEECH,), speech_seconds=seconds)


def _bare(result: Result) -> Result:
    """Leave the scores and the names of watched voices to the audit log."""
    seconds = result.speech_seconds
    return Result(result.decision, result.reasons, speech_seconds=seconds, speaker=result.speaker)
