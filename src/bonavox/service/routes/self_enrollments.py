"""Enroll from a browser, which holds a token for one new speaker and never an API key."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from bonavox._common.scopes import Scope
from bonavox.authenticator import self_enrollments
from bonavox.authenticator.token_flows import Try, give_up
from bonavox.errors import InputError
from bonavox.results import SelfEnrollment
from bonavox.service.context import BINARY_BODY, Audio, Caller, Name, Parts, needs
from bonavox.service.tokens import Holder, holds

router = APIRouter(tags=["enrollments"])

BackEnd = Annotated[Caller, Depends(needs(Scope.ENROLL))]
Browser = Annotated[Holder, Depends(holds("enrollment"))]


async def _consenting(
    browser: Browser,
    agreed: Annotated[bool, Query(description="The person agreed to `consent`.")] = False,
) -> Holder:
    if not agreed:
        raise InputError("The person must first agree to the consent. Then send `agreed=true`.")
    return browser


@router.post("/speakers/{name}/enrollments", status_code=201)
def start_enrollment(
    caller: BackEnd,
    name: Name,
    consent: Annotated[str | None, Query(description="The wording to agree to.")] = None,
) -> SelfEnrollment:
    """For the back end, and a name that nobody has. Hand the token to the browser; keep the id."""
    return self_enrollments.start_enrollment(caller.auth, name, consent)


@router.get("/enrollments/{enrollment_id}")
def fetch_enrollment(caller: BackEnd, enrollment_id: str) -> SelfEnrollment:
    """For the back end, which must trust this and not the browser."""
    return self_enrollments.fetch_enrollment(caller.auth, enrollment_id)


@router.get("/enrollment")
def read_enrollment(browser: Browser) -> self_enrollments.EnrollmentTask:
    """For the browser: the consent to ask for, and how much speech is needed."""
    return self_enrollments.enrollment_task(browser.auth, browser.flow.id)


@router.post("/enrollment", openapi_extra=BINARY_BODY)
async def answer_enrollment(
    browser: Annotated[Holder, Depends(_consenting)], service: Parts, audio: Audio
) -> Try:
    """For the browser: one recording with all the speech. Unless it is taken, nothing is kept."""
    auth = service.counting("enroll", browser.auth)
    return await audio.judge(
        lambda recording: self_enrollments.answer_enrollment(auth, browser.flow.id, recording)
    )


@router.post("/enrollment/end", status_code=204)
def end_enrollment(browser: Browser) -> None:
    """For the browser: give up, so that the back end has its result at once."""
    give_up(browser.auth, browser.flow)
