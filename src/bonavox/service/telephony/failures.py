"""Why a platform's stream was refused or cut off, for the operator's log."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bonavox.errors import AccessError, BonavoxError, ConflictError, InputError, NotFoundError
from bonavox.service.problems import TooSlowError
from bonavox.service.telephony.settings import Connector

_log = logging.getLogger(__name__)


class FrameError(InputError):
    """A platform sent something that its protocol does not allow, or that cannot be used."""


class BrokenStreamError(BonavoxError):
    """A stream stopped without saying that the call had ended."""

    def __init__(self) -> None:
        super().__init__("The stream broke off before the call had ended.")


@asynccontextmanager
async def within(seconds: float) -> AsyncIterator[None]:
    """Limit the wait for a platform."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TooSlowError("The platform sent nothing for too long.") from None


def report(connector: Connector, error: BonavoxError) -> None:
    """Log a failure, since a platform shows its operator little more than that there was one."""
    # These messages may quote a name or an id.
    if isinstance(error, NotFoundError):
        why = "The call was not announced, or its announcement was used or has expired."
    elif isinstance(error, ConflictError):
        why = "The call is live already, or its speaker is enrolled in private mode."
    else:
        why = str(error)
    _log.warning("%s", why, extra={"fields": {"connector": connector}})


def refusal(connector: Connector, why: str) -> AccessError:
    """Log why a signature failed, and return an error that does not tell the sender."""
    report(connector, AccessError(why))
    return AccessError("The request's signature is not valid. The service's log says why.")
