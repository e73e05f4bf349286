"""Challenges that a browser answers with a token, while its back end fetches the result."""

from dataclasses import dataclass

from bonavox._common.arrays import Seconds
from bonavox.audio import Audio
from bonavox.authenticator.authenticator import Authenticator
from bonavox.authenticator.token_flows import Try, flows_of, judging
from bonavox.errors import ConflictError
from bonavox.policy.token_flows import Flows, final_result, tries_left
from bonavox.results import Login
from bonavox.store.challenges import ChallengeRecord
from bonavox.store.token_flows import FlowRecord


@dataclass(frozen=True)
class LoginPrompt:
    """The words for a login's next try. Times are relative, as a browser's clock may be wrong."""

    speaker: str
    prompt: str
    prompt_seconds_left: Seconds
    seconds_left: Seconds
    """Of the whole login."""
    tries_left: int


def start_login(auth: Authenticator, name: str) -> Login:
    issued = auth.challenge(name, discreet=True)
    with flows_of(auth, "login") as flows:
        flow, token = flows.start(issued.speaker, issued.expires_at, 1, challenge_id=issued.id)
    return Login(flow.id, flow.name, issued.prompt, flow.expires_at, token)


def fetch_login(auth: Authenticator, login_id: str) -> Login:
    """Return a login with its result, but only to the key that started it."""
    with flows_of(auth, "login") as flows:
        flow = flows.for_issuer(login_id)
        challenge = _latest_challenge(flows, flow)
    prompt = challenge.prompt if challenge else ""
    return Login(flow.id, flow.name, prompt, flow.expires_at, None, final_result(flow))


def next_prompt(auth: Authenticator, login_id: str) -> LoginPrompt:
    """Give the words to say, and keep the login open for further tries if this one fails.

    Words are replaced only once they were answered or have expired, so nobody can ask until the
    prompt is one that they hold a recording of.
    """
    with flows_of(auth, "login") as flows:
        flow = flows.idle(login_id)
        flow.most_tries = auth.settings.login_tries
        flow.expires_at = flow.started_at + flow.most_tries * auth.settings.challenge_seconds
        flows.transaction.token_flows.save(flow)
        if challenge := _open_challenge(flows, flow):
            seconds = flow.expires_at - flows.now
            prompt_seconds = min(challenge.expires_at - flows.now, seconds)
            return LoginPrompt(
                flow.name, challenge.prompt, prompt_seconds, seconds, tries_left(flow)
            )
    fresh = auth.challenge(flow.name, discreet=True)
    with flows_of(auth, "login") as flows:
        # Of requests that race, all get the winner's words.
        if (latest := flows.idle(login_id)).challenge_id == flow.challenge_id:
            latest.challenge_id = fresh.id
            flows.transaction.token_flows.save(latest)
    return next_prompt(auth, login_id)


def answer_login(auth: Authenticator, login_id: str, audio: Audio) -> Try:
    with flows_of(auth, "login") as flows:
        flow = flows.idle(login_id)
        if (challenge := _open_challenge(flows, flow)) is None:
            raise ConflictError("These words were answered or have expired. Ask for new ones.")
        flows.begin_try(flow)
    with judging(auth, flow):
        result = auth.verify(flow.name, audio, challenge=challenge.id, discreet=True)
    with flows_of(auth, "login") as flows:
        flows.settle(flow := flows.still_open(login_id), result)
    return Try(**vars(result), tries_left=tries_left(flow))


def _latest_challenge(flows: Flows, flow: FlowRecord) -> ChallengeRecord | None:
    assert flow.challenge_id is not None
    return flows.transaction.challenges.get(flow.challenge_id)


def _open_challenge(flows: Flows, flow: FlowRecord) -> ChallengeRecord | None:
    found = _latest_challenge(flows, flow)
    return found if found and not found.spent and flows.now < found.expires_at else None
