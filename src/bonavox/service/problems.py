"""Errors as RFC 9457 problems, on the server and back again in the client."""

from dataclasses import dataclass

from bonavox import errors

MEDIA_TYPE = "application/problem+json"


class ForbiddenError(errors.AccessError):
    """The key is valid, and lacks a scope."""


class TooLargeError(errors.AudioError):
    """A body is past the limit."""


class TooSlowError(errors.ServiceError):
    """A body stopped arriving."""


class CallLimitError(errors.ServiceError):
    """A live call is too long, or its audio stopped arriving."""


@dataclass(frozen=True)
class Problem:
    type: str
    title: str
    status: int
    detail: str


# Narrower errors come first.
_KINDS: dict[str, tuple[type[errors.BonavoxError], int]] = {
    "missing-scope": (ForbiddenError, 403),
    "unauthenticated": (errors.AccessError, 401),
    "unknown-speaker": (errors.UnknownSpeakerError, 404),
    "not-found": (errors.NotFoundError, 404),
    "too-slow": (TooSlowError, 408),
    "conflict": (errors.ConflictError, 409),
    "too-large": (TooLargeError, 413),
    "unreadable-audio": (errors.AudioError, 422),
    "invalid-message": (errors.ProtocolError, 422),
    "invalid-input": (errors.InputError, 422),
    "rate-limited": (errors.RateLimitError, 429),
    "store-unavailable": (errors.StoreError, 503),
    "model-unavailable": (errors.ModelError, 503),
    "unavailable": (errors.BonavoxError, 503),
}
_PREFIX = "urn:bonavox:problem:"


def to_problem(error: errors.BonavoxError) -> Problem:
    kind, status = next(
        (k, status) for k, (cls, status) in _KINDS.items() if isinstance(error, cls)
    )
    # Those messages name the operator's files and hosts.
    hidden = isinstance(error, errors.StoreError | errors.ModelError)
    detail = "The service cannot judge this now. Its log says why." if hidden else str(error)
    return Problem(_PREFIX + kind, kind.replace("-", " ").capitalize(), status, detail)


def to_error(problem: Problem) -> errors.BonavoxError:
    cls = _KINDS.get(problem.type.removeprefix(_PREFIX), (errors.BonavoxError, 0))[0]
    return (errors.ServiceError if cls is errors.BonavoxError else cls)(problem.detail)
