"""The third answer: no rejection, but limited, remembered, and as discreet as the others."""

from dataclasses import replace

import numpy as np
import pytest

from bonavox import Authenticator, Decision, Reason, Settings
from bonavox.lab.data.codecs import MU_LAW
from bonavox.policy import decisions, joining, redaction, reference
from bonavox.policy.attempts import Attempts
from bonavox.private import hearing
from bonavox.service.telemetry import Metrics
from support import ANSWER, audio, on_both_databases, pcm, rig, sample, voice

HOUR, DAY = 3600, 86_400
MATCHED = (Reason.VOICE_MATCHES, Reason.INCONCLUSIVE)
OWNER = voice("owner-3", "owner-5", "owner-4")
STRANGER = voice("neighbour-1", "neighbour-2", "neighbour-3")


class Line:
    poor = True


@pytest.fixture
def line(monkeypatch):
    """While it is poor, speech that would pass as genuine is inconclusive."""
    line = Line()

    def doubting(judge, reasons):
        def judged(*given, **how):
            result = judge(*given, **how)
            doubtful = result and line.poor
            return replace(result, decision=Decision.RETRY, reasons=reasons) if doubtful else result

        return judged

    monkeypatch.setattr(reference, "judge_claim", doubting(decisions.judge_claim, MATCHED))
    alone = doubting(decisions.judge_genuineness, (Reason.INCONCLUSIVE,))
    for module in (redaction, joining, hearing):
        monkeypatch.setattr(module, "judge_genuineness", alone)
    return line


def counted(auth, name="owner"):
    held = auth.export(name)
    return held.inconclusive_attempts, held.rejections


def spend(auth, times, name="owner"):
    with auth.transaction() as transaction:
        record, attempts = (
            auth.registry.require(transaction, name),
            Attempts(transaction, auth.settings, auth.clock()),
        )
        for _ in range(times):
            assert attempts.refusal(record) is None
            attempts.count(record, Decision.RETRY, inconclusive=True)


def call(auth, samples, name="owner", **how):
    live = auth.call(name, **how)
    live.feed(pcm(samples))
    live.end()
    return live.result


ROUTES = {
    "verify": lambda auth, name: auth.verify("owner", sample(name)),
    "identify": lambda auth, name: auth.identify(sample(name)),
    "call": lambda auth, name: call(auth, voice(name)),
    "enroll": lambda auth, name: auth.enroll("owner", sample(name)).clips[0],
}


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_each_route_shows_scores_remembers_and_keeps_to_the_allowance(auth, line, clock, route):
    spend(auth, 2)
    result = ROUTES[route](auth, "owner-3")
    assert (result.decision, result.reasons) == ("retry", MATCHED)
    assert result.speaker_score > 0
    assert result.bonafide_score is not None
    assert counted(auth) == (3, 0)
    line.poor = False
    refused = ROUTES[route](auth, "owner-5")
    expected = Reason.NO_MATCH if route == "identify" else Reason.TOO_MANY_INCONCLUSIVE
    assert (refused.reasons, refused.speaker_score) == ((expected,), None)
    clock.now += 4 * HOUR
    again = auth.verify("owner", audio(MU_LAW(voice("owner-3"))))
    assert Reason.REUSED_RECORDING in again.reasons
    assert ROUTES[route](auth, "owner-5")


def test_an_answered_challenge_uses_the_allowance(caller, line):
    challenge = caller.challenge("caller")
    rig(caller)
    assert caller.verify("caller", ANSWER, challenge=challenge).reasons == MATCHED
    assert counted(caller, "caller") == (1, 0)


@on_both_databases
def test_the_allowance_refills_one_at_a_time_and_unlock_restores_it(auth, clock):
    spend(auth, 3)
    for _ in range(2):
        assert auth.verify("owner", sample("owner-3")).locked_seconds == 4 * HOUR
        assert auth.speaker("owner").locked
        clock.now += 4 * HOUR
        spend(auth, 1)
    auth.unlock("owner")
    spend(auth, 2)
    assert not auth.speaker("owner").locked


@on_both_databases
def test_a_success_restores_the_allowance_but_not_the_budget(auth, clock):
    with Authenticator(Settings(inconclusive_budget=4), clock=clock) as strict:
        spend(strict, 2)
        clock.now += 60
        assert strict.verify("owner", sample("owner-3"))
        spend(strict, 2)
        assert strict.verify("owner", sample("owner-5")).locked_seconds == 30 * DAY - 60
        clock.now += 30 * DAY - 60
        assert strict.verify("owner", sample("owner-5"))


@pytest.mark.usefixtures("line")
def test_another_voice_stays_a_rejection(auth):
    assert auth.verify("owner", sample("stranger-1")).decision == "reject"
    assert counted(auth) == (0, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("line")
@pytest.mark.parametrize("live", [False, True])
def test_a_discreet_caller_learns_nothing_and_is_told_what_is_counted(auth, live):
    def told(name, samples):
        if live:
            result = call(auth, samples[: 16_000 * 10], name, discreet=True)
        else:
            result = auth.verify(name, audio(samples[: 16_000 * 4]), discreet=True)
        return replace(result, speaker=None, speech_seconds=None)

    matched = told("owner", OWNER)
    assert (matched.decision, matched.reasons) == ("retry", (Reason.INCONCLUSIVE,))
    assert (matched.speaker_score, matched.bonafide_score, matched.score) == (None,) * 3
    assert told("owner", STRANGER) == told("nobody", OWNER) == matched
    assert auth.audit_log("owner")[0].reasons == ("different_speaker", "inconclusive")
    assert told("owner", OWNER) == matched
    assert "reused_recording" in auth.audit_log("owner")[0].reasons
    assert counted(auth) == (3, 0)
    assert told("owner", STRANGER) == matched


@pytest.mark.usefixtures("line")
def test_wrong_words_are_a_rejection_for_a_discreet_caller_too(auth):
    challenge = auth.challenge("owner")
    result = auth.verify("owner", sample("owner-3"), challenge=challenge, discreet=True)
    assert (result.reasons, counted(auth)) == ((Reason.WRONG_WORDS,), (0, 1))


@pytest.mark.slow
@on_both_databases
def test_a_call_keeps_listening_and_its_looks_are_no_reuse(auth, line):
    spend(auth, 2)
    live = auth.call("owner")
    assert {event.kind for event in live.feed(pcm(OWNER[: 16_000 * 6]))} == {"progress"}
    assert counted(auth) == (3, 0)
    assert auth.speaker("owner").locked
    line.poor = False
    live.feed(pcm(OWNER[16_000 * 6 : 16_000 * 10]))
    assert live.result
    assert counted(auth) == (2, 0)
    assert not auth.speaker("owner").locked


@pytest.mark.slow
@pytest.mark.usefixtures("line")
def test_spoiling_the_rest_of_a_call_gives_no_allowance_back(auth, monkeypatch):
    monkeypatch.setattr(decisions, "holds_several", lambda _: False)
    assert call(auth, np.concatenate([OWNER[: 16_000 * 5], voice("fake")])).decision == "reject"
    assert counted(auth) == (1, 1)


@pytest.mark.usefixtures("line")
def test_an_unfinished_enrollment_takes_inconclusive_clips_but_no_fake(auth):
    assert not auth.enroll("new", sample("fake")).clips[0]
    assert auth.enroll("new", sample("neighbour-1")).clips[0]
    assert auth.enroll("new", sample("neighbour-2"))
    assert counted(auth, "new") == (0, 0)


@pytest.mark.usefixtures("line")
def test_a_device_enrolls_inconclusive_speech_but_proves_none():
    assert hearing.hear([sample("owner-1"), sample("owner-2")], enrolling=True).vector is not None
    probe = hearing.hear([sample("owner-3")])
    assert (probe.vector, probe.clips[0].reasons) == (None, (Reason.INCONCLUSIVE,))


@pytest.mark.usefixtures("line")
def test_metrics_name_it(auth):
    metrics = Metrics()
    metrics.count("verify", auth.verify("owner", sample("owner-3")))
    labels = {"action": "verify", "decision": "retry", "reason": "inconclusive"}
    assert metrics.registry.get_sample_value("bonavox_decisions_total", labels) == 1
