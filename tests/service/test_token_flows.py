"""What a browser's token can and cannot do, and the one result that its back end gets."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

from bonavox import (
    AccessError,
    Client,
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    RateLimitError,
    Reason,
)
from bonavox.authenticator import logins, self_enrollments
from bonavox.authenticator.token_flows import give_up, open_flow
from bonavox.evidence.examiner import Examiner
from bonavox.policy.token_flows import JUDGING_SECONDS
from bonavox.store.backup import back_up
from servers import service_in_thread
from support import (
    ANSWER,
    CALLER_PROBE,
    audio,
    new_key,
    on_both_databases,
    rig,
    sample,
    silence,
    sql,
    voice,
)

pytestmark = pytest.mark.slow

SILENCE = audio(silence(1))


def newcomer():
    return audio(voice("neighbour-1", "neighbour-2"))


def as_app(auth):
    new_key(auth)
    return auth.acting_as("key-0")


@pytest.fixture
def app(auth):
    return as_app(auth)


@pytest.fixture
def bank(caller):
    return as_app(caller)


def attempt(app, login, recording):
    logins.next_prompt(app, login.id)
    return logins.answer_login(app, login.id, recording)


def login_result(app, login):
    return logins.fetch_login(app, login.id).result


def enrollment_result(app, enrollment):
    return self_enrollments.fetch_enrollment(app, enrollment.id).result


@contextmanager
def while_judging(interruption):
    """Run something after a try has begun, and before it is decided."""
    examine = Examiner.examine

    def interrupted(*arguments, **options):
        patch.undo()
        interruption()
        return examine(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Examiner, "examine", interrupted)
        yield


@on_both_databases
def test_a_login_has_no_result_until_a_try_passes(bank):
    login = logins.start_login(bank, "caller")
    failed = attempt(bank, login, CALLER_PROBE)
    assert (failed.reasons, failed.tries_left) == ((Reason.WRONG_WORDS,), 2)
    assert login_result(bank, login) is None
    with pytest.raises(ConflictError, match="new ones"):
        logins.answer_login(bank, login.id, ANSWER)
    assert logins.next_prompt(bank, login.id).prompt != login.prompt
    rig(bank)
    assert attempt(bank, login, ANSWER).tries_left == 0
    assert login_result(bank, login).challenged
    assert login_result(bank, login)
    with pytest.raises(AccessError):
        open_flow(bank, "login", login.token)


def test_a_page_that_asks_for_no_further_words_has_one_try(bank):
    login = logins.start_login(bank, "caller")
    assert logins.answer_login(bank, login.id, SILENCE).tries_left == 0
    assert login_result(bank, login).reasons == (Reason.NO_SPEECH,)


def test_tries_run_out_and_count_towards_the_lock(bank):
    for tries in (3, 2):
        login = logins.start_login(bank, "caller")
        told = [attempt(bank, login, sample("stranger-1")).tries_left for _ in range(tries)]
        assert told == [2, 1, 0][:tries]
        assert (login_result(bank, login) is None) == (tries == 2)
    assert bank.speaker("caller").locked
    logins.next_prompt(bank, login.id)
    rig(bank)
    assert attempt(bank, login, ANSWER).reasons == (Reason.NOT_VERIFIED,)
    with pytest.raises(AccessError):
        logins.next_prompt(bank, login.id)


@on_both_databases
def test_nobody_can_ask_until_the_words_suit_them(app, clock):
    login = logins.start_login(app, "owner")
    assert {logins.next_prompt(app, login.id).prompt for _ in range(3)} == {login.prompt}
    clock.now += app.settings.challenge_seconds
    with ThreadPoolExecutor(4) as pool:
        (fresh,) = set(pool.map(lambda _: logins.next_prompt(app, login.id), range(4)))
    assert (fresh.prompt != login.prompt, fresh.tries_left) == (True, 3)
    clock.now += 2 * app.settings.challenge_seconds
    with pytest.raises(AccessError):
        logins.next_prompt(app, login.id)
    assert login_result(app, login).reasons == (Reason.CHALLENGE_EXPIRED,)


def test_fresh_words_count_towards_the_hourly_limit(app):
    app.settings = app.settings.model_copy(update={"challenges_per_hour": 1})
    login = logins.start_login(app, "owner")
    attempt(app, login, SILENCE)
    with pytest.raises(RateLimitError):
        logins.next_prompt(app, login.id)


@pytest.mark.parametrize("tried", [False, True])
def test_giving_up_leaves_the_last_result(app, tried):
    login = logins.start_login(app, "owner")
    if tried:
        attempt(app, login, SILENCE)
    give_up(app, open_flow(app, "login", login.token))
    assert login_result(app, login).reasons == (Reason.NO_SPEECH if tried else Reason.CANCELLED,)


def test_a_token_has_one_try_at_a_time(app):
    enrollment = self_enrollments.start_enrollment(app, "new")

    def send_another():
        with pytest.raises(RateLimitError, match="still being judged"):
            self_enrollments.answer_enrollment(app, enrollment.id, SILENCE)

    with while_judging(send_another):
        assert self_enrollments.answer_enrollment(app, enrollment.id, SILENCE).tries_left == 4


@pytest.mark.parametrize("delay", [JUDGING_SECONDS - 2, JUDGING_SECONDS + 2])
def test_a_result_that_the_back_end_has_seen_never_changes(bank, clock, delay):
    login, seen = logins.start_login(bank, "caller"), []
    rig(bank)
    clock.now = login.expires_at - 1

    def fetch_later():
        clock.now += delay
        seen.append(login_result(bank, login))

    with while_judging(fetch_later):
        if delay < JUDGING_SECONDS:
            assert logins.answer_login(bank, login.id, ANSWER)
            assert (seen, bool(login_result(bank, login))) == ([None], True)
        else:
            with pytest.raises(AccessError):
                logins.answer_login(bank, login.id, ANSWER)
            assert seen == [login_result(bank, login)]
            assert seen[0].reasons == (Reason.CHALLENGE_EXPIRED,)


def test_a_fault_of_the_service_costs_no_try(app):
    def fail():
        raise ModelError("The model is damaged.")

    login = logins.start_login(app, "owner")
    with while_judging(fail), pytest.raises(ModelError):
        attempt(app, login, SILENCE)
    assert logins.next_prompt(app, login.id).tries_left == 3


@on_both_databases
def test_an_enrollment_stores_all_or_nothing_and_works_once(app):
    enrollment = self_enrollments.start_enrollment(app, "new", "I agree, say the terms.")
    short = self_enrollments.answer_enrollment(app, enrollment.id, sample("neighbour-1"))
    assert (short.reasons, short.tries_left) == ((Reason.TOO_LITTLE_SPEECH,), 4)
    assert 4 < short.speech_seconds < 8
    assert [speaker.name for speaker in app.speakers()] == ["owner"]
    assert enrollment_result(app, enrollment) is None
    assert self_enrollments.answer_enrollment(app, enrollment.id, newcomer())
    assert enrollment_result(app, enrollment).speaker == "new"
    assert app.speaker("new").consent.endswith("I agree, say the terms.")
    assert app.verify("new", sample("neighbour-3"))
    with pytest.raises(AccessError):
        self_enrollments.answer_enrollment(app, enrollment.id, newcomer())


def test_no_token_is_given_for_a_name_that_is_taken_or_opted_out(app):
    app.enroll("unfinished", sample("neighbour-1"))
    app.enroll("Zoë", sample("neighbour-1"))
    app.opt_out("gone")
    for name in ("owner", "unfinished", "Zoe\u0308", "gone"):
        with pytest.raises(ConflictError):
            self_enrollments.start_enrollment(app, name)
    with pytest.raises(InputError, match="consent"):
        self_enrollments.start_enrollment(app, "new", " ")


@pytest.mark.parametrize("first", ["neighbour-3", "owner-3"], ids=["same voice", "another"])
def test_a_token_never_touches_a_speaker_who_came_meanwhile(app, first):
    enrollment, before = self_enrollments.start_enrollment(app, "new"), []

    def take_the_name():
        assert app.enroll("new", sample(first)).clips[0]
        before.append(sql(app, "SELECT * FROM speakers"))

    with while_judging(take_the_name):
        told = self_enrollments.answer_enrollment(app, enrollment.id, newcomer())
    assert (told.reasons, told.tries_left) == ((Reason.NAME_TAKEN,), 0)
    assert enrollment_result(app, enrollment).reasons == (Reason.NAME_TAKEN,)
    assert before == [sql(app, "SELECT * FROM speakers")]


@pytest.mark.parametrize("ending", ["cancel", "opt out", "revoke"])
def test_an_enrollment_that_ends_while_it_is_judged_stores_nothing(app, ending):
    enrollment = self_enrollments.start_enrollment(app, "new")
    end = {
        "cancel": lambda: give_up(app, open_flow(app, "enrollment", enrollment.token)),
        "opt out": lambda: app.opt_out("new"),
        "revoke": lambda: sql(app, "UPDATE keys.api_keys SET revoked = true"),
    }
    with while_judging(end[ending]), pytest.raises(AccessError):
        self_enrollments.answer_enrollment(app, enrollment.id, newcomer())
    assert [speaker.name for speaker in app.speakers()] == ["owner"]


def test_a_watched_voice_is_not_told_so_and_cannot_try_until_it_slips_through(app):
    app.watch("fraud", "case 7", sample("neighbour-3"))
    enrollment = self_enrollments.start_enrollment(app, "new")
    unwatched = audio(voice("owner-1", "owner-2"))
    for recording in (newcomer(), SILENCE, unwatched, SILENCE, unwatched):
        told = self_enrollments.answer_enrollment(app, enrollment.id, recording)
        assert told.reasons == (Reason.NO_SPEECH if recording is SILENCE else Reason.NOT_VERIFIED,)
        assert (told.bonafide_score, told.watchlist_hits) == (None, ())
    assert enrollment_result(app, enrollment).reasons == (Reason.WATCHED_VOICE,)
    assert "case 7" not in str(sql(app, "SELECT * FROM keys.token_flows"))
    assert [speaker.name for speaker in app.speakers()] == ["owner"]


def test_an_enrollment_expires_and_is_then_forgotten(app, clock):
    enrollment = self_enrollments.start_enrollment(app, "new")
    clock.now += 600
    with pytest.raises(AccessError):
        open_flow(app, "enrollment", enrollment.token)
    assert enrollment_result(app, enrollment).reasons == (Reason.ENROLLMENT_INCOMPLETE,)
    clock.now += 3600
    logins.start_login(app, "owner")
    with pytest.raises(NotFoundError):
        enrollment_result(app, enrollment)


def test_erasure_removes_the_flows_of_a_name(app):
    logins.start_login(app, "owner")
    self_enrollments.start_enrollment(app, "new")
    app.delete("owner")
    app.opt_out("new")
    assert sql(app, "SELECT * FROM keys.token_flows") == []


def test_no_token_is_kept_and_no_flow_is_backed_up(app, tmp_path):
    login = logins.start_login(app, "owner")
    assert login.token not in str(sql(app, "SELECT * FROM keys.token_flows"))
    back_up(app.settings, None, tmp_path / "keys.backup", None)
    assert login.id.encode() not in (tmp_path / "keys.backup").read_bytes()


def test_over_http_a_token_has_one_purpose_and_needs_consent(auth):
    with service_in_thread(auth, allowed_origins="https://app.example") as url:
        back_end, other = (Client(url, new_key(auth, "verify", "enroll")) for _ in range(2))
        with pytest.raises(AccessError, match="enroll"):
            Client(url, new_key(auth, "verify")).start_enrollment("new")
        login, enrollment = back_end.start_login("new"), back_end.start_enrollment("new")

        def post(flow, path, content=b""):
            headers = {"Authorization": f"Bearer {flow.token}"}
            return httpx2.post(f"{url}/v1/{path}", headers=headers, content=content)

        for flow, path in (
            *((login, path) for path in ("enrollment?agreed=true", "enrollment/end")),
            *((enrollment, path) for path in ("login", "login/prompt", "speakers/new/enroll")),
        ):
            assert post(flow, path).status_code == 401
        recording = sample("neighbour-1").read_bytes()
        assert "agree" in post(enrollment, "enrollment", recording).json()["detail"]
        assert post(enrollment, "enrollment?agreed=true", b"text").status_code == 422
        assert post(enrollment, "enrollment?agreed=true", bytes(2**22 + 1)).status_code == 413
        assert post(enrollment, "enrollment?agreed=true", recording).json()["tries_left"] == 4
        assert post(enrollment, "enrollment/end").status_code == 204
        assert back_end.self_enrollment(enrollment.id).result.reasons == (Reason.TOO_LITTLE_SPEECH,)
        for fetch in (other.self_enrollment, back_end.login):
            with pytest.raises(NotFoundError):
                fetch(enrollment.id)
        policies = [httpx2.get(url + path).headers for path in ("/login", "/enroll", "/")]
        framers = [headers["Content-Security-Policy"].split()[-1] for headers in policies]
        assert framers == ["https://app.example", "https://app.example", "'none'"]
