import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2
import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bonavox
from bonavox import (
    AccessError,
    AudioError,
    Client,
    InputError,
    NotFoundError,
    RateLimitError,
    Reason,
    Result,
    ServiceError,
    UnknownSpeakerError,
)
from bonavox._common.parallel import core_count
from bonavox._common.scopes import Scope
from servers import service_in_thread
from support import ANSWER, audio, new_key, pcm, rig, run, sample, silence, sql, voice

AWKWARD_NAMES = ["a/b%2F?c#\"d'", "<img src=x onerror=alert(1)>", "=1+1", "..", "Zoë 李/enroll"]


@pytest.fixture
def url(auth):
    with service_in_thread(auth, private_mode=True) as address:
        yield address


@pytest.fixture
def admin(auth, url):
    with Client(url, new_key(auth)) as client:
        yield client


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def operations(url):
    paths = httpx2.get(f"{url}/openapi.json").json()["paths"]
    found = [(m, path) for path, methods in paths.items() if "/v1/" in path for m in methods]
    assert len(found) > 20
    return found


def test_the_client_returns_the_librarys_own_results(admin, auth):
    assert admin.check(sample("fake")) == bonavox.check(sample("fake"))
    result = admin.verify("owner", audio(voice("owner-3")))
    assert (type(result), bool(result), result.speaker) == (Result, True, "owner")
    with sample("owner-5").open("rb") as file:
        assert admin.identify(file).speaker == "owner"
    assert admin.speakers() == auth.speakers()
    assert admin.audit_log() == auth.audit_log()
    assert admin.audit_log()[0].actor == "key-0"
    with pytest.raises(UnknownSpeakerError):
        admin.verify("nobody", sample("owner-3"))
    with pytest.raises(AudioError, match="known format"):
        admin.check(b"text")


def test_enrollment_needs_consent_and_shows_progress(admin):
    with pytest.raises(InputError, match="consent"):
        admin.enroll("new", sample("neighbour-1"))
    begun = admin.enroll("new", sample("neighbour-1"), consent="form 7")
    assert 0 < begun.seconds_needed < 8
    assert admin.enroll("new", [sample("neighbour-2"), sample("neighbour-3")]).complete
    assert admin.export("new").speaker.consent == "form 7"
    admin.opt_out("new")
    admin.opt_in("new")
    assert admin.watch("a/b", "c/d", sample("neighbour-1"))
    assert [(entry.watchlist, entry.name) for entry in admin.watched()] == [("a/b", "c/d")]
    admin.unwatch("a/b", "c/d")
    assert admin.watched() == []


@pytest.mark.slow
def test_any_name_works_pages_in_order_and_reaches_no_log(admin, auth, url, caplog):
    caplog.set_level(logging.INFO, "bonavox")
    for name in AWKWARD_NAMES:
        admin.enroll(name, audio(voice("neighbour-1")[:32_000]), consent="yes")
        assert admin.speaker(name).name == name
    names, after = [], ""
    while after is not None:
        page = admin.ask(dict, "GET", "speakers", after=after, limit=2)
        names, after = names + [entry["name"] for entry in page["speakers"]], page["next"]
    assert names == sorted([*AWKWARD_NAMES, "owner"])
    metrics = httpx2.get(f"{url}/metrics", headers=bearer(new_key(auth, "metrics"))).text
    assert 'action="enroll",decision="accept",reason="speech_added"} 5' in metrics
    logged = str([record.fields for record in caplog.records if hasattr(record, "fields")])
    assert "{name}/enroll" in logged
    assert not any(part in logged + metrics for part in ("Zo", "img", "bvx_"))


@pytest.mark.slow
def test_every_route_needs_a_live_key_with_a_scope(auth, url):
    useless, revoked = new_key(auth, "metrics"), new_key(auth)
    assert run("keys", "revoke", "key-1").exit_code == 0
    assert revoked not in str(sql(auth, "SELECT * FROM keys.api_keys"))
    with httpx2.Client(base_url=url) as http:
        for method, path in operations(url):
            for headers in ({}, bearer("bvx_guess"), bearer(revoked)):
                response = http.request(method, path, headers=headers)
                assert response.status_code == 401, path
                assert response.headers["content-type"] == "application/problem+json"
            takes_token = path.split("/")[2] in ("login", "enrollment") or path.endswith("/token")
            expected = 200 if path == "/v1/key" else 401 if takes_token else 403
            assert http.request(method, path, headers=bearer(useless)).status_code == expected, path
        assert http.get("/metrics").status_code == 401
        assert http.get("/healthz").json() == {"status": "ok"}
    for secret in (revoked, useless):
        with pytest.raises(AccessError), Client(url, secret).call("owner"):
            pass


def test_a_verify_only_key_must_use_a_challenge_and_can_do_no_more(auth, url):
    client = Client(url, new_key(auth, "verify", "identify"))
    for forbidden in (
        lambda: client.verify("owner", sample("owner-3")),
        lambda: client.identify(sample("owner-3")),
        lambda: client.call("owner").__enter__(),
        lambda: client.enroll("owner", sample("owner-3")),
        lambda: client.speaker("owner"),
    ):
        with pytest.raises(AccessError, match="scope"):
            forbidden()
    assert client.verify("owner", sample("owner-3"), challenge="").reasons == ("challenge_invalid",)


@pytest.mark.slow
@pytest.mark.parametrize("heard", ["stranger", "silence", "fake"])
def test_without_scores_nothing_shows_who_exists_or_is_locked(auth, url, heard):
    recording = {"silence": audio(silence(1)), "stranger": sample("neighbour-1")}.get(
        heard, sample("fake")
    )
    client = Client(url, new_key(auth, "verify", "passive"))
    auth.enroll("unfinished", sample("neighbour-2"))
    auth.watch("fraud", "x", sample("neighbour-2"))

    def answers(name):
        challenges = (None, client.challenge(name))
        return [
            replace(client.verify(name, recording, challenge=c), speaker="") for c in challenges
        ]

    enrolled = answers("owner")
    assert {(r.speaker_score, r.bonafide_score, r.watchlist_hits) for r in enrolled} == {
        (None, None, ())
    }
    sql(auth, "UPDATE speakers SET needs_unlock = true")
    assert answers("owner") == answers("nobody") == answers("unfinished") == enrolled


@pytest.mark.slow
def test_metrics_count_the_true_reason_of_a_masked_answer(auth, url):
    client = Client(url, new_key(auth, "verify", "passive"))
    assert client.verify("owner", sample("stranger-1")).reasons == (Reason.NOT_VERIFIED,)
    with client.call("owner") as call:
        call.feed(pcm(voice("owner-1")))
        call.end()
    token = client.start_login("owner").token
    httpx2.post(f"{url}/v1/login", headers=bearer(token), content=sample("fake").read_bytes())
    metrics = httpx2.get(f"{url}/metrics", headers=bearer(new_key(auth, "metrics"))).text
    assert 'action="verify",decision="reject",reason="different_speaker"} 1' in metrics
    assert 'action="call",decision="reject",reason="reused_recording"} 1' in metrics
    assert 'action="login",decision="reject",reason="wrong_words"} 1' in metrics
    assert "not_verified" not in metrics


def test_the_client_learns_when_a_challenge_can_be_had_again(admin, auth, clock):
    for _ in range(auth.settings.challenges_per_hour):
        auth.challenge("owner")
    clock.now += 600
    with pytest.raises(RateLimitError) as refused:
        admin.challenge("owner")
    assert refused.value.retry_after == 3000


def test_only_a_manager_may_enroll_a_watched_voice(admin, auth, url):
    enroller = Client(url, new_key(auth, "enroll"))
    admin.watch("fraud", "x", sample("neighbour-1"))
    clip = sample("neighbour-2")
    assert enroller.enroll("new", clip, consent="yes").clips[0].reasons == (Reason.WATCHED_VOICE,)
    with pytest.raises(AccessError, match="manage"):
        enroller.enroll("new", clip, consent="yes", allow_watched=True)
    assert admin.enroll("new", clip, consent="yes", allow_watched=True).clips[0]


@pytest.mark.slow
def test_a_call_that_is_dropped_is_remembered(auth):
    said = voice("owner-3")[:56_000]
    with service_in_thread(auth) as url, Client(url, new_key(auth)).call("owner") as call:
        call.feed(pcm(said))
    assert Reason.REUSED_RECORDING in auth.verify("owner", audio(said)).reasons


def test_a_browser_logs_in_with_a_token_and_the_back_end_fetches_the_result(caller, clock):
    with service_in_thread(caller, allowed_origins="https://App.example/") as url:
        back_end, other = (Client(url, new_key(caller, "verify")) for _ in range(2))
        login, late = back_end.start_login("caller"), back_end.start_login("caller")
        rig(caller)
        assert back_end.login(login.id).result is None
        headers = bearer(login.token) | {"Origin": "https://app.example"}
        with httpx2.Client(base_url=f"{url}/v1", headers=headers) as browser:
            assert browser.post("/speakers/caller/challenges").status_code == 401
            assert browser.get(f"/logins/{login.id}").status_code == 401
            answer = browser.post("/login", content=ANSWER.read_bytes())
            assert answer.headers["access-control-allow-origin"] == "https://app.example"
            assert (answer.json()["decision"], answer.json()["speaker_score"]) == ("accept", None)
            assert browser.post("/login", content=ANSWER.read_bytes()).status_code == 401
            clock.now += 120
            assert browser.get("/login", headers=bearer(late.token)).status_code == 401
        assert back_end.login(login.id).result.challenged
        assert back_end.login(late.id).result.reasons == (Reason.CHALLENGE_EXPIRED,)
        with pytest.raises(NotFoundError):
            other.login(login.id)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["pcm_s16le", "mulaw"])
def test_a_live_call_is_decided_over_a_websocket(admin, encoding):
    content = pcm(voice("neighbour-1", "neighbour-2") if encoding == "mulaw" else voice("owner-3"))
    if encoding == "mulaw":
        levels = np.frombuffer(content, "<i2")[::2] / 32768
        sizes = np.log1p(255 * np.abs(levels)) / np.log(256) * 127
        content = (~(sizes.astype(np.uint8) | (levels < 0).astype(np.uint8) << 7)).tobytes()
    with admin.call("owner", encoding=encoding) as call:
        events = [
            e for at in range(0, len(content), 320) for e in call.feed(content[at : at + 320])
        ]
        events += call.end()
    assert [event.kind for event in events][0 :: len(events) - 1] == ["progress", "decision"]
    assert call.result.decision == ("reject" if encoding == "mulaw" else "accept")
    assert call.result.speech_seconds > 3


def test_size_length_and_rate_are_limited(auth):
    limits = {"max_upload_megabytes": 0.2, "max_audio_seconds": 2, "requests_per_minute": 4}
    with service_in_thread(auth, **limits) as url:
        secret = new_key(auth)
        client = Client(url, secret)
        with pytest.raises(AudioError, match=r"larger than 0\.2"):
            client.check(bytes(300_000))
        unsized = httpx2.post(
            f"{url}/v1/check", headers=bearer(secret), content=iter([bytes(300_000)])
        )
        assert unsized.status_code == 413
        with pytest.raises(AudioError, match="longer than"):
            client.check(sample("fake"))
        client.speakers()
        with pytest.raises(RateLimitError):
            client.speakers()
        assert Client(url, new_key(auth)).speakers()


def test_overload_is_refused_while_the_work_goes_on(auth, monkeypatch):
    working, release = threading.Semaphore(0), threading.Event()

    def held(*_, **__):
        working.release()
        release.wait()
        return Result(bonavox.Decision.ACCEPT, (Reason.SOUNDS_GENUINE,))

    monkeypatch.setattr("bonavox.screening.check", held)
    with service_in_thread(auth, max_waiting=0, max_calls=0) as url, ThreadPoolExecutor() as pool:
        client = Client(url, new_key(auth))
        admitted = [pool.submit(client.check, sample("fake")) for _ in range(core_count() + 1)]
        try:
            assert all(working.acquire(timeout=60) for _ in admitted)
            with pytest.raises(ServiceError, match="too many recordings"):
                client.check(b"x")
            with pytest.raises(ServiceError, match="too many live"), client.call("owner"):
                pass
            assert httpx2.get(f"{url}/healthz").is_success
        finally:
            release.set()
        assert all(future.result() for future in admitted)


def test_stalled_uploads_and_calls_are_cut_off(auth):
    with service_in_thread(auth, idle_seconds=0.2) as url:
        secret = new_key(auth)
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stalled:
            head = f"Host: x\r\nAuthorization: Bearer {secret}\r\nContent-Length: 99"
            stalled.sendall(f"POST /v1/check HTTP/1.1\r\n{head}\r\n\r\nRIFF".encode())
            assert stalled.recv(100).startswith(b"HTTP/1.1 408")
        with (
            Client(url, secret).call("owner") as call,
            pytest.raises(ServiceError, match="No audio"),
        ):
            call._exchange([], None)


def test_an_upload_cannot_make_the_decoder_open_anything(admin):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        trap.setblocking(False)
        for target in (sample("owner-3"), f"http://127.0.0.1:{trap.getsockname()[1]}/a.flac"):
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ):
                with pytest.raises(AudioError):
                    admin.verify("owner", playlist.encode())
        with pytest.raises(BlockingIOError):
            trap.accept()


def test_a_broken_store_is_a_503_that_names_no_path(admin, auth, url, home):
    sql(auth, "UPDATE keys.key_store SET master_key_check = :check", check=b"x")
    response = httpx2.get(f"{url}/healthz")
    assert response.status_code == 503
    assert str(home) not in response.text


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(auth, url):
    schema, headers = (
        schemathesis.openapi.from_url(f"{url}/openapi.json"),
        bearer(new_key(auth, *Scope)),
    )
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.response_schema_conformance,
        schemathesis.checks.content_type_conformance,
        schemathesis.checks.status_code_conformance,
    ]
    for operation in schema.get_all_operations():
        modes = [operation.ok().as_strategy(generation_mode=m) for m in schemathesis.GenerationMode]

        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes))
        def send(case):
            case.call_and_validate(headers=headers, checks=checks)

        send()
