"""An enrollment flags a voice that is already enrolled under another name."""

import httpx2
import pytest

from bonavox import Authenticator
from servers import service_in_thread
from support import audio, new_key, on_both_databases, run, sample, voice


def flagged(auth):
    return {entry.speaker for entry in auth.audit_log() if entry.action == "same_voice"}


@on_both_databases
def test_a_second_account_is_flagged_on_both_sides_and_still_enrolled(auth):
    assert not auth.enroll("alias", sample("owner-4")).same_voice_as
    enrollment = auth.enroll("alias", sample("owner-3"))
    assert enrollment
    assert enrollment.same_voice_as == ("owner",)
    assert flagged(auth) == {"alias", "owner"}


def test_another_voice_and_more_of_ones_own_are_not_flagged(auth):
    assert auth.enroll("other", [sample("stranger-1"), sample("stranger-2")]).same_voice_as == ()
    assert auth.enroll("owner", sample("owner-3")).same_voice_as == ()
    assert not flagged(auth)


def test_an_erased_speaker_is_not_named(auth):
    auth.enroll("other", [sample("stranger-1"), sample("stranger-2")])
    with Authenticator() as elsewhere:
        elsewhere.delete("owner")
    assert auth.enroll("alias", audio(voice("owner-3", "owner-4"))).same_voice_as == ()


def test_the_command_names_the_other_account(auth):
    outcome = run("enroll", "alias", sample("owner-3"), sample("owner-4"))
    assert outcome.exit_code == 0
    assert "also enrolled as owner" in outcome.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("scopes", "told"), [([], []), (["identify"], ["owner"])])
def test_only_a_key_that_may_search_learns_the_other_name(auth, scopes, told):
    headers = {"Authorization": f"Bearer {new_key(auth, 'enroll', *scopes)}"}
    with service_in_thread(auth) as url:
        for name in ("owner-4", "owner-3"):
            content, route = sample(name).read_bytes(), f"{url}/v1/speakers/alias/enroll?consent=y"
            answer = httpx2.post(route, content=content, headers=headers, timeout=60).json()
    assert (answer["complete"], answer["same_voice_as"]) == (True, told)
    assert flagged(auth) == {"alias", "owner"}
