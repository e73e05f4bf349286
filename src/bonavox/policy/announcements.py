"""Queue webhooks in the transaction that makes a decision, so that both last or neither does."""

from datetime import UTC, datetime

from pydantic_core import to_json

from bonavox._common.events import Event
from bonavox.policy.attempts import is_locked
from bonavox.results import Reason, Result
from bonavox.settings import Settings
from bonavox.store import SpeakerRecord, Transaction

_DECISIONS = {
    "verify": Event.VERIFICATION_DECIDED,
    "private_verify": Event.VERIFICATION_DECIDED,
    "identify": Event.IDENTIFICATION_DECIDED,
}
_WAS_LOCKED = {Reason.LOCKED, Reason.LOCKED_UNTIL_UNLOCK, Reason.TOO_MANY_INCONCLUSIVE}


def announce(
    transaction: Transaction,
    settings: Settings,
    now: float,
    event: Event,
    data: object,
    *,
    speaker: str | None = None,
) -> None:
    """Queue an event for each configured address. Erasing `speaker` erases it too."""
    if settings.webhook_urls and event in settings.webhook_events:
        body = to_json({"type": event, "timestamp": datetime.fromtimestamp(now, UTC), "data": data})
        transaction.webhooks.add(map(str, settings.webhook_urls), body, speaker, now)


def announce_enrollment(
    transaction: Transaction, settings: Settings, now: float, name: str
) -> None:
    """Announce that a speaker's enrollment is finished."""
    data = {"speaker": name, "key": transaction.actor}
    announce(transaction, settings, now, Event.SPEAKER_ENROLLED, data, speaker=name)


def announce_attempt(
    transaction: Transaction,
    settings: Settings,
    now: float,
    action: str,
    record: SpeakerRecord | None,
    result: Result,
) -> None:
    """Announce a counted attempt, and any watchlist hit or new lock that came with it."""
    if not settings.webhook_urls:
        return
    name = record.name if record else None
    events = [_DECISIONS[action]] if action in _DECISIONS else []
    locked = record and is_locked(record, now) and _WAS_LOCKED.isdisjoint(result.reasons)
    if locked and (events or action == "call"):
        events.append(Event.SPEAKER_LOCKED)
    # A call announces its own hits, as alerts.
    if result.watchlist_hits and not action.startswith("call"):
        events.append(Event.WATCHLIST_HIT)
    data = {"speaker": name, "action": action, "key": transaction.actor, "result": result.to_dict()}
    for event in events:
        announce(transaction, settings, now, event, data, speaker=name)
