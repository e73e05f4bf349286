"""Decide on a score that was computed under encryption, from audio that the server never heard."""

from bonavox.policy.attempts import Attempts
from bonavox.results import Decision, Defence, Reason, Result
from bonavox.store import SpeakerRecord

REJECTED = Result(
    Decision.REJECT, (Reason.NOT_VERIFIED, Reason.LIVENESS_NOT_VERIFIED), defences=(Defence.VOICE,)
)
_ACCEPTED = (Reason.VOICE_MATCHES, Reason.LIVENESS_NOT_VERIFIED)


def judge_encrypted(
    attempts: Attempts, record: SpeakerRecord, charge: int, cosine: float | None, threshold: float
) -> Result:
    """The attempt was counted as the rejection `charge`. `cosine` is None without a valid proof."""
    if cosine is None or not cosine >= threshold > 0:
        return REJECTED
    attempts.withdraw(record, charge)
    if attempts.refusal(record) is not None:
        attempts.count(record, Decision.REJECT)
        return REJECTED
    attempts.count(record, Decision.ACCEPT)
    return Result(Decision.ACCEPT, _ACCEPTED, speaker=record.name, defences=(Defence.VOICE,))
