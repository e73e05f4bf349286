"""Count a speaker's attempts, and lock them."""

from bonavox.results import Decision, Reason, Result
from bonavox.settings import Settings
from bonavox.store import SpeakerRecord, Transaction

_DAY_SECONDS = 86_400
_MAX_DOUBLINGS = 64


def is_locked(record: SpeakerRecord, now: float) -> bool:
    return record.needs_unlock or now < record.locked_until


def expiry_cutoff(settings: Settings, now: float) -> float:
    """A speaker who was last accepted then, or earlier, has expired."""
    days = settings.retention_days
    return -1.0 if days is None else now - days * _DAY_SECONDS


class Attempts:
    """The rules for one transaction, at one time."""

    def __init__(self, transaction: Transaction, settings: Settings, now: float) -> None:
        self._speakers, self._history = transaction.speakers, transaction.history
        self._settings, self._now = settings, now

    def refusal(self, record: SpeakerRecord) -> Result | None:
        """The answer whatever the audio holds, if there is one. It is not counted."""
        if record.enrolled_at is None:
            return Result(Decision.REJECT, (Reason.ENROLLMENT_INCOMPLETE,))
        if record.needs_unlock:
            return Result(Decision.REJECT, (Reason.LOCKED_UNTIL_UNLOCK,))
        if is_locked(record, self._now):
            left = record.locked_until - self._now
            return Result(Decision.REJECT, (Reason.LOCKED,), locked_seconds=left)
        retries = self._history.attempts_since(record, Decision.RETRY, self._now - 60)
        if retries >= self._settings.retries_per_minute:
            return Result(Decision.RETRY, (Reason.TOO_MANY_RETRIES,))
        return None

    def count(self, record: SpeakerRecord, decision: Decision) -> int | None:
        """Returns the number of a rejection, by which it can be withdrawn."""
        number = None
        if decision is Decision.ACCEPT:
            record.rejections_in_a_row, record.last_used_at = 0, self._now
        else:
            number = self._history.add_attempt(record, decision, self._now)
        if decision is Decision.REJECT:
            self._lock_if_due(record)
        self._speakers.save_counters(record)
        return number if decision is Decision.REJECT else None

    def withdraw(self, record: SpeakerRecord, number: int) -> None:
        """Take back a rejection that was counted while its attempt was still open.

        Counting first means that walking away gains nothing. The caller counts the attempt again.
        """
        rejections = self._history.rejections(record)
        if number not in rejections:
            return
        self._history.drop_attempts(record, number)
        record.rejections_in_a_row = max(0, record.rejections_in_a_row - 1)
        # It was counted on an unlocked speaker, so any lock is its own unless another followed.
        if number == rejections[-1]:
            record.locked_until, record.needs_unlock = 0.0, False

    def unlock(self, record: SpeakerRecord) -> None:
        record.rejections_in_a_row, record.locked_until, record.needs_unlock = 0, 0.0, False
        self._history.drop_attempts(record)
        self._speakers.save_counters(record)

    def _lock_if_due(self, record: SpeakerRecord) -> None:
        settings = self._settings
        record.rejections_in_a_row += 1
        doublings = record.rejections_in_a_row - settings.lock_after_rejections
        if doublings >= 0:
            seconds = settings.first_lock_seconds * 2 ** min(doublings, _MAX_DOUBLINGS)
            record.locked_until = self._now + min(seconds, settings.longest_lock_seconds)
        start = self._now - settings.rejection_budget_days * _DAY_SECONDS
        rejections = self._history.attempts_since(record, Decision.REJECT, start)
        record.needs_unlock = rejections >= settings.rejection_budget
