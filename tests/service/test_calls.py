"""Calls through the service: their routes, their tokens, two replicas, and the limits on load."""

import asyncio
import json
import threading
from contextlib import AsyncExitStack

import httpx2
import numpy as np
import pytest

from bonavox import (
    AccessError,
    Authenticator,
    Client,
    ConflictError,
    NotFoundError,
    ServiceError,
    UnknownSpeakerError,
)
from bonavox._common.parallel import core_count
from bonavox.audio.live import Encoding
from bonavox.authenticator.calls import Call
from bonavox.service import live_calls
from bonavox.service.context import Service
from bonavox.service.settings import ServiceSettings
from servers import service_in_thread
from support import new_key, pcm, run, sample, voice

OWNER = pcm(voice("owner-3", "owner-5"))
ID = "1712.34/é?"


@pytest.fixture
def url(auth):
    with service_in_thread(auth) as address:
        yield address


@pytest.fixture
def admin(auth, url):
    with Client(url, new_key(auth)) as client:
        yield client


def until(call, wanted):
    """Read the call's events up to the first that is wanted."""
    while not wanted(event := json.loads(call._connection.recv(120))):
        pass
    return event


def test_a_claim_on_one_replica_is_decided_by_the_other(auth, admin, clock):
    with (
        Authenticator(clock=clock) as second,
        service_in_thread(second) as second_url,
        admin.call(call_id=ID) as call,
    ):
        other = Client(second_url, new_key(auth))
        call._connection.send(OWNER)
        until(call, lambda event: event["seconds"] == len(OWNER) // 32_000)
        assert [(c.id, c.state) for c in other.calls.recent(live=True)] == [(ID, "listening")]
        with pytest.raises(UnknownSpeakerError):
            other.calls.claim(ID, "nobody")
        with pytest.raises(ConflictError), other.call(call_id=ID):
            pass
        assert other.calls.claim(ID, "owner").speaker == "owner"
        assert (
            until(call, lambda event: event["kind"] == "decision")["result"]["speaker"] == "owner"
        )
        call.end()
        assert other.calls.get(ID) == auth.calls.get(ID)
        assert (other.calls.get(ID).phase, other.calls.get(ID).state) == ("ended", "verified")
    with pytest.raises(NotFoundError):
        admin.calls.get("another")


def test_an_agent_enrolls_and_watches_callers(admin):
    with admin.call(call_id=ID) as call:
        call.feed(pcm(voice("neighbour-1", "neighbour-2")))
        call.end()
    assert admin.calls.enroll(ID, "new", consent="by voice")
    assert admin.calls.watch(ID, "a/b", "c/d")
    assert admin.verify("new", sample("neighbour-3")).watchlist_hits[0].name == "c/d"


def test_a_key_without_scores_sees_little_and_lists_only_its_own_calls(auth, admin, url):
    discreet = Client(url, new_key(auth, "verify", "passive"))
    with admin.call("owner", call_id="fake") as call:
        call.feed(pcm(voice("fake")))
        call.end()
    discreet.calls.announce("own", speaker="nobody")
    assert [status.id for status in discreet.calls.recent()] == ["own"]
    assert admin.calls.get("fake").state == "likely_synthetic"
    told = discreet.calls.get("fake")
    assert (told.state, told.result.reasons) == ("not_verified", ("not_verified",))
    assert (told.genuineness, told.result.bonafide_score) == (None, None)
    assert discreet.calls.claim("own", "nobody else").state == "listening"
    with pytest.raises(AccessError, match="scope"):
        discreet.calls.token("own", allow=["enroll"])


def test_a_token_works_for_one_call_and_only_as_allowed(auth, admin, url, clock):
    for call_id in (ID, "other"):
        admin.calls.announce(call_id)
    viewer, claimer = (Client(url, admin.calls.token(ID, allow=a).token) for a in ([], ["claim"]))
    assert viewer.calls.get(ID) == admin.calls.get(ID)
    assert claimer.calls.claim(ID, "owner").speaker == "owner"
    for forbidden in (
        lambda: viewer.calls.claim(ID, "owner"),
        lambda: claimer.calls.enroll(ID, "new", consent="yes"),
        lambda: claimer.calls.watch(ID, "fraud", "x"),
        lambda: claimer.calls.get("other"),
        lambda: claimer.calls.get("none"),
        lambda: claimer.calls.token(ID),
        claimer.calls.recent,
        claimer.speakers,
        lambda: Client(url, "bvc_" + "00" * 40).calls.get(ID),
    ):
        with pytest.raises(AccessError):
            forbidden()
    for _ in range(24):
        assert viewer.calls.get(ID)
        clock.now += 600
        auth.calls.announce(ID)
    with pytest.raises(AccessError, match="expired"):
        viewer.calls.get(ID)
    viewer = Client(url, admin.calls.token(ID).token)
    run("keys", "revoke", "key-0")
    with pytest.raises(AccessError):
        viewer.calls.get(ID)


@pytest.mark.parametrize("body", [b"", b"[", b'{"name": 5}', b'{"name": " "}', b" " * 40_000])
def test_a_bad_claim_is_a_422(auth, url, body):
    auth.calls.announce("c")
    headers = {"Authorization": f"Bearer {new_key(auth)}"}
    assert httpx2.put(f"{url}/v1/calls/c/speaker", content=body, headers=headers).status_code == 422


def test_a_malformed_frame_loses_only_its_own_call(admin):
    with admin.call("owner", call_id="good") as good, admin.call("owner", call_id="bad") as bad:
        with pytest.raises(ServiceError, match="binary"):
            bad._exchange(["{}"], None)
        good.feed(OWNER)
        good.end()
    assert (admin.calls.get("good").state, admin.calls.get("bad").phase) == ("verified", "lost")


def test_a_hold_may_outlast_the_idle_limit_but_not_its_own(auth):
    with (
        service_in_thread(auth, idle_seconds=3600, max_hold_seconds=0.2) as url,
        Client(url, new_key(auth)).call(call_id="c") as call,
    ):
        call._connection.send(bytes(32_000))
        with pytest.raises(ServiceError, match="No audio"):
            call._exchange([], None)
    assert auth.calls.get("c").phase == "lost"


def test_lost_and_late_packets_break_nothing(auth):
    packets = list(enumerate(OWNER[at : at + 640] for at in range(0, len(OWNER) - 640, 640)))
    rng = np.random.default_rng(0)
    arrived = sorted(packets, key=lambda packet: packet[0] + rng.uniform(0, 4))

    async def play():
        calls = Service(auth, ServiceSettings()).calls
        async with calls.running(), calls.open("c", source="test", encoding=Encoding.PCM) as call:
            for number, payload in arrived:
                if number % 50 != 49:
                    await call.feed(payload, sequence=number)
            await call.claim("owner")

    asyncio.run(play())
    status = auth.calls.get("c")
    assert (status.state, status.source) == ("verified", "test")
    assert status.seconds == pytest.approx(len(OWNER) / 32_000, abs=0.1)


def test_new_calls_are_refused_while_running_ones_wait_for_the_cores(auth, monkeypatch):
    release, feed = threading.Event(), Call.feed
    monkeypatch.setattr(Call, "feed", lambda *given: release.wait() and feed(*given))
    monkeypatch.setattr(live_calls, "_OVERLOAD_SECONDS", 0)

    async def play():
        calls = Service(auth, ServiceSettings()).calls
        async with calls.running(), AsyncExitStack() as stack:
            count = core_count() + 2
            running = [await stack.enter_async_context(calls.open(str(n))) for n in range(count)]
            stack.callback(release.set)
            for call in running:
                await call.feed(bytes(32_000))
            await asyncio.sleep(0.01)
            with pytest.raises(ServiceError, match="too many live calls"):
                await stack.enter_async_context(calls.open("late"))

    asyncio.run(play())
    assert {(status.phase, status.seconds) for status in auth.calls.recent()} == {("ended", 1)}


@pytest.mark.slow
def test_the_command_plays_a_file_as_a_call(auth, url, tmp_path):
    options = ["--url", url, "--key", new_key(auth), "--fast"]
    verified = run("call", sample("owner-3"), "--speaker", "owner", *options)
    assert (verified.exit_code, "ended, verified" in verified.stdout) == (0, True)
    fake = run("call", sample("fake"), "--id", "c", "--json", *options)
    last = json.loads(fake.stdout.splitlines()[-1])
    assert (fake.exit_code, last["id"], last["state"]) == (1, "c", "likely_synthetic")
    (tmp_path / "text.wav").write_text("no audio")
    assert run("call", tmp_path / "text.wav", *options).exit_code == 2
