"""Enroll and manage speakers."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from bonavox._common.scopes import Scope
from bonavox.audio import Recording
from bonavox.errors import InputError, UnknownSpeakerError
from bonavox.results import (
    AuditEntry,
    Decision,
    Enrollment,
    OptOut,
    PersonalData,
    Reason,
    Speaker,
    SpeakerCounts,
    SpeakerState,
)
from bonavox.service.context import BINARY_BODY, Audio, Caller, Manager, Name, Parts, needs

router = APIRouter(tags=["speakers"])

Limit = Annotated[int, Query(ge=1, le=1000)]
Search = Annotated[str | None, Query(description="Any part of a name, in any letter case.")]
Enroller = Annotated[Caller, Depends(needs(Scope.ENROLL))]


@dataclass(frozen=True)
class SpeakerPage:
    speakers: list[Speaker]
    next: str | None
    """The `after` of the next page."""


@router.get("/speakers")
def list_speakers(
    caller: Manager,
    after: str | None = None,
    limit: Limit = 100,
    search: Search = None,
    state: SpeakerState | None = None,
) -> SpeakerPage:
    """A page of speakers, in the order of their names."""
    found = caller.auth.speakers(after=after or None, limit=limit + 1, search=search, state=state)
    return SpeakerPage(found[:limit], found[limit - 1].name if len(found) > limit else None)


@router.get("/speaker-counts")
def count_speakers(caller: Manager, search: Search = None) -> SpeakerCounts:
    return caller.auth.count_speakers(search=search)


@router.get("/opt-outs")
def list_opt_outs(
    caller: Manager,
    after: Annotated[str | None, Query(description="The last name of the page before.")] = None,
    limit: Limit = 100,
    search: Search = None,
) -> list[OptOut]:
    """The names that opted out, in order."""
    return caller.auth.opt_outs(after=after or None, limit=limit, search=search)


@router.get("/speakers/{name}")
def get_speaker(caller: Manager, name: Name) -> Speaker:
    return caller.auth.speaker(name)


@router.delete("/speakers/{name}", status_code=204)
def delete_speaker(caller: Manager, name: Name) -> None:
    """Erase the name, voiceprint, fingerprints and consents."""
    caller.auth.delete(name)


@router.get("/speakers/{name}/enroll")
def describe_enrollment(caller: Enroller, name: Name) -> Enrollment:
    """How much speech a name has and needs. A name that is free has none."""
    return caller.auth.enrollment(name)


@router.post("/speakers/{name}/enroll", openapi_extra=BINARY_BODY)
async def enroll(
    caller: Enroller,
    service: Parts,
    name: Name,
    audio: Audio,
    consent: Annotated[
        str | None, Query(description="How the person agreed. A new speaker needs it.")
    ] = None,
    allow_watched: Annotated[
        bool, Query(description="Take a voice that is on a watchlist. It needs `manage`.")
    ] = False,
    only_new: Annotated[bool, Query(description="Refuse a name that is taken.")] = False,
) -> Enrollment:
    """Add one recording, and learn how many seconds are still needed."""
    if allow_watched:
        caller.require(Scope.MANAGE)

    def work(recording: Recording) -> Enrollment:
        if consent is None:
            try:
                caller.auth.speaker(name)
            except UnknownSpeakerError:
                raise InputError("A new speaker needs `consent`: how the person agreed.") from None
        return caller.auth.enroll(
            name, recording, consent=consent, allow_watched=allow_watched, only_new=only_new
        )

    enrollment = await audio.judge(work)
    service.metrics.count("enroll", enrollment.clips[0])
    return enrollment


@router.post("/speakers/{name}/unlock", status_code=204)
def unlock(caller: Manager, name: Name) -> None:
    caller.auth.unlock(name)


@router.put("/speakers/{name}/opt-out", status_code=204)
def opt_out(caller: Manager, name: Name) -> None:
    """Erase the speaker, if there is one, and refuse to enroll that name again."""
    caller.auth.opt_out(name)


@router.delete("/speakers/{name}/opt-out", status_code=204)
def opt_in(caller: Manager, name: Name) -> None:
    caller.auth.opt_in(name)


@router.get("/speakers/{name}/export")
def export(caller: Manager, name: Name, voiceprint: bool = False) -> PersonalData:
    """Everything that is held on a person."""
    return caller.auth.export(name, voiceprint=voiceprint)


@router.get("/audit")
def audit_log(
    caller: Manager,
    speaker: str | None = None,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="An entry's number.")] = None,
    limit: Limit = 100,
    action: Annotated[str | None, Query(pattern="^[a-z_]+$")] = None,
    decision: Decision | None = None,
    reason: Reason | None = None,
    flagged: Annotated[bool | None, Query(description="The voice was on a watchlist.")] = None,
    call: Annotated[str | None, Query(description="A call's id.")] = None,
    until: Annotated[
        float | None, Query(allow_inf_nan=False, description="In seconds since 1970.")
    ] = None,
) -> list[AuditEntry]:
    """The latest entries first."""
    return caller.auth.audit_log(
        speaker or None,
        limit=limit,
        before=before,
        action=action,
        decision=decision,
        reason=reason,
        flagged=flagged,
        call=call,
        until=until,
    )
