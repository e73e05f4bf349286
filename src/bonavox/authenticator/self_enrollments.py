"""Enrollments that a browser carries out with a token, while its back end fetches the result."""

from dataclasses import dataclass

from bonavox._common.arrays import Seconds
from bonavox._common.names import canonical_name
from bonavox.audio import Audio
from bonavox.authenticator.authenticator import Authenticator
from bonavox.authenticator.token_flows import Try, flows_of, judging
from bonavox.errors import ConflictError
from bonavox.policy import self_enrollment
from bonavox.policy.token_flows import Flows, final_result, tries_left
from bonavox.results import SelfEnrollment

_MAX_CONSENT_CHARACTERS = 1000
# Reading aloud is about three quarters speech, and people hesitate.
_RECORDING_FACTOR, _LEAST_RECORDING_SECONDS = 3, 40


@dataclass(frozen=True)
class EnrollmentTask:
    """What an enrollment's page asks of the person."""

    speaker: str
    consent: str
    seconds_needed: Seconds
    """Of speech, in one recording."""
    max_recording_seconds: Seconds
    seconds_left: Seconds
    tries_left: int


def start_enrollment(auth: Authenticator, name: str, consent: str | None = None) -> SelfEnrollment:
    """Let a browser enroll a name that nobody has. `consent` is the wording to agree to."""
    name = canonical_name(name)
    wording = self_enrollment.CONSENT if consent is None else consent
    wording = canonical_name(wording, "The wording of consent", _MAX_CONSENT_CHARACTERS)
    with flows_of(auth, "enrollment") as flows:
        if auth.registry.find_for_enrollment(flows.transaction, name) is not None:
            raise ConflictError(
                f"{name!r} is taken, and a token only enrolls new speakers. To replace the "
                "voice, delete that speaker first."
            )
        expires_at = flows.now + self_enrollment.LIFETIME_SECONDS
        flow, token = flows.start(name, expires_at, self_enrollment.TRIES, consent=wording)
    return SelfEnrollment(flow.id, name, expires_at, token)


def fetch_enrollment(auth: Authenticator, enrollment_id: str) -> SelfEnrollment:
    """Return an enrollment with its result, but only to the key that started it."""
    with flows_of(auth, "enrollment") as flows:
        flow = flows.for_issuer(enrollment_id)
    return SelfEnrollment(flow.id, flow.name, flow.expires_at, None, final_result(flow))


def max_recording_seconds(auth: Authenticator) -> Seconds:
    return max(_RECORDING_FACTOR * auth.settings.enrollment_seconds, _LEAST_RECORDING_SECONDS)


def enrollment_task(auth: Authenticator, enrollment_id: str) -> EnrollmentTask:
    with flows_of(auth, "enrollment") as flows:
        flow = flows.idle(enrollment_id)
    assert flow.consent is not None
    return EnrollmentTask(
        *(flow.name, flow.consent, auth.settings.enrollment_seconds, max_recording_seconds(auth)),
        *(flow.expires_at - flows.now, tries_left(flow)),
    )


def answer_enrollment(auth: Authenticator, enrollment_id: str, audio: Audio) -> Try:
    """Enroll a recording from a person who has agreed. It must hold all the speech needed."""
    with flows_of(auth, "enrollment") as flows:
        flows.begin_try(flow := flows.idle(enrollment_id))
        versions = auth.verifier.versions_for(flows.transaction)
    with judging(auth, flow):
        clip = auth.examiner.examine(audio, versions=versions, thorough=True)
        with auth.claims() as claims:
            flows = Flows(claims.transaction, "enrollment", claims.now)
            flow = flows.still_open(enrollment_id)
            holder = auth.registry.find_for_enrollment(claims.transaction, flow.name)
            result = self_enrollment.enroll_newcomer(claims, flows, flow, holder, clip)
    auth.verifier.observer(result)
    return Try(**vars(self_enrollment.told_to_newcomer(result)), tries_left=tries_left(flow))
