"""A live call is one attempt that is looked at a few times, and watched once it is accepted."""

import math
from dataclasses import dataclass

from bonavox.policy.claims import Claims
from bonavox.policy.decisions import quality_problems
from bonavox.policy.evidence import Evidence
from bonavox.results import Decision, Reason, Result
from bonavox.store import SpeakerRecord

LOOK_SECONDS = (4.0, 7.0, 11.0)
WATCH_SECONDS = 3.0
# Odds of 400 to 1 on another speaker. No own window of 480 in `speakers-dev` reaches it alone.
_MIN_WATCH_SCORE = -6.0
_FAKE_WINDOWS = 2
# So that one long call cannot push out the fingerprints of all earlier ones.
_REMEMBERED_WINDOWS = 20


@dataclass
class Looks:
    charge: int | None = None
    """The rejection that stands for this call unless a later look accepts."""
    verdict: Result | None = None
    """Once more speech cannot change it."""

    def take(
        self, claims: Claims, record: SpeakerRecord, evidence: Evidence, *, last: bool
    ) -> Result:
        if self.verdict is not None:
            return self.verdict
        attempts = claims.attempts
        if self.charge is not None:
            attempts.withdraw(record, self.charge)
        refusal = attempts.refusal(record)
        # Each look is one more chance for a stranger, so they share the rate.
        rate = claims.settings.false_accept_rate / len(LOOK_SECONDS)
        result = claims.judge(record, evidence, rate) if refusal is None else refusal
        if self.charge is not None and not result:
            self.charge = attempts.count(record, Decision.REJECT)
        elif refusal is None and (last or result.decision is not Decision.RETRY):
            self.charge = claims.settle(record, evidence, result.decision)
        # A fake gets no second look: only the voice, or poor audio, may improve with more speech.
        hopeful = result.decision is Decision.RETRY or result.reasons == (Reason.DIFFERENT_SPEAKER,)
        if last or refusal is not None or not hopeful:
            self.verdict = result
        return result


@dataclass
class Watch:
    windows: int = 0
    fake_in_a_row: int = 0
    doubt: float = 0.0
    """The sum of the speaker scores, since it was last above zero."""

    def alarm(self, claims: Claims, record: SpeakerRecord, evidence: Evidence) -> Result | None:
        """The rejection that ends an accepted call, if this window of speech calls for one."""
        voice, genuineness = evidence.voice, evidence.genuineness
        if voice is None or genuineness is None:
            return None
        self.windows += 1
        # A long genuine call has a bad window by chance.
        fake = genuineness.synthesis.margin + math.log(self.windows) < 0
        clear = not quality_problems(evidence.quality)
        self.fake_in_a_row = self.fake_in_a_row + 1 if fake and clear else 0
        score = claims.match(record, voice).score
        self.doubt = min(self.doubt + score, 0.0)
        if not self.doubt >= _MIN_WATCH_SCORE:
            reason = Reason.SPEAKER_CHANGED
        elif self.fake_in_a_row >= _FAKE_WINDOWS:
            reason = Reason.SYNTHETIC_SPEECH
        else:
            if self.windows <= _REMEMBERED_WINDOWS:
                claims.remember(record, voice, enrolling=False)
            return None
        bonafide_score = genuineness.synthesis.score
        return Result(Decision.REJECT, (reason,), score, bonafide_score, speaker=record.name)
