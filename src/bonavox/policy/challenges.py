"""Issue challenges, and let each be answered once, in time, for its own speaker."""

import math
import secrets
from dataclasses import dataclass

from bonavox._common.prompts import PromptKind
from bonavox.challenge.language import Language, load_language
from bonavox.errors import InputError, RateLimitError
from bonavox.results import Decision, Reason, Result
from bonavox.settings import Settings
from bonavox.store import Transaction
from bonavox.store.challenges import ChallengeKind, ChallengeRecord

KEPT_SECONDS = 3600
INVALID = Result(Decision.REJECT, (Reason.CHALLENGE_INVALID,))
EXPIRED = Result(Decision.REJECT, (Reason.CHALLENGE_EXPIRED,))


def random_prompt(settings: Settings, kind: PromptKind | None = None) -> str:
    """Draw words or digits to say, separated by spaces. The settings choose, unless `kind` does."""
    match settings.challenge_kind if kind is None else kind:
        case "words":
            return random_words(settings.challenge_words, load_language(settings.language))
        case "digits":
            return random_digits(settings.challenge_digits)
    raise InputError(f"A challenge is of the kind 'words' or 'digits', not {kind!r}.")


def random_words(count: int, language: Language) -> str:
    return " ".join(secrets.SystemRandom().sample(language.words, count))


def random_digits(count: int) -> str:
    """Draw random digits. None follows itself, since people say that as "double two"."""
    digits = [secrets.randbelow(10)]
    while len(digits) < count:
        digits.append((digits[-1] + 1 + secrets.randbelow(9)) % 10)
    return " ".join(map(str, digits))


@dataclass(frozen=True)
class Challenger:
    """The rules for one transaction, at one time. They never ask whether a name is enrolled."""

    transaction: Transaction
    settings: Settings
    now: float

    def issue(
        self,
        name: str,
        kind: ChallengeKind,
        prompt: str,
        *,
        charge: int | None = None,
    ) -> ChallengeRecord:
        challenges, since = self.transaction.challenges, self.now - KEPT_SECONDS
        # Otherwise a thief could ask until the prompt is one that they hold a recording of.
        issued, most = challenges.issued_since(name, since), self.settings.challenges_per_hour
        if len(issued) >= most:
            wait = issued[-most] - since
            raise RateLimitError(
                "Too many challenges were issued for this name in the last hour. "
                f"Ask again in {math.ceil(wait)} s.",
                wait,
            )
        challenges.drop_issued_before(since)
        record = ChallengeRecord(
            id=secrets.token_hex(16),
            name=name,
            kind=kind,
            prompt=prompt,
            issued_at=self.now,
            expires_at=self.now + self.settings.challenge_seconds,
            charge=charge,
        )
        challenges.add(record)
        return record

    def spend(self, challenge_id: str, name: str, kind: ChallengeKind) -> ChallengeRecord | Result:
        """The challenge, for the one caller who may answer it; otherwise the rejection."""
        record = self.transaction.challenges.get(challenge_id)
        if record is None or (record.name, record.kind) != (name, kind) or record.spent:
            return INVALID
        if self.now >= record.expires_at:
            return EXPIRED
        return record if self.transaction.challenges.spend(record.id) else INVALID
