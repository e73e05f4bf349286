"""Who may ask the service for digits, which can be spliced."""

import httpx2
import pytest

from bonavox import Authenticator, Settings
from servers import service_in_thread
from support import new_key


@pytest.mark.parametrize(
    ("default", "verify_only"), [("words", [6, 6, 403, 422]), ("digits", [8, 6, 8, 422])]
)
def test_only_a_key_that_may_skip_the_challenge_may_weaken_it(home, default, verify_only):
    with Authenticator(Settings(challenge_kind=default)) as auth, service_in_thread(auth) as url:

        def ask(key, **query):
            """The prompt's length, or the status of the refusal."""
            headers = {"Authorization": f"Bearer {key}"}
            answer = httpx2.post(f"{url}/v1/speakers/ada/challenges", params=query, headers=headers)
            return len(answer.json()["prompt"].split()) if answer.is_success else answer.status_code

        plain = new_key(auth, "verify")
        chosen = [ask(plain, kind=kind) for kind in ("words", "digits", "letters")]
        assert [ask(plain), *chosen] == verify_only
        assert ask(new_key(auth, "verify", "passive"), kind="digits") == 8
