"""What a webhook can announce."""

from enum import StrEnum


class Event(StrEnum):
    CALL_STARTED = "call.started"
    CALL_DECIDED = "call.decided"
    CALL_ALERT = "call.alert"
    CALL_ENDED = "call.ended"
    VERIFICATION_DECIDED = "verification.decided"
    IDENTIFICATION_DECIDED = "identification.decided"
    WATCHLIST_HIT = "watchlist.hit"
    SPEAKER_ENROLLED = "speaker.enrolled"
    SPEAKER_LOCKED = "speaker.locked"
