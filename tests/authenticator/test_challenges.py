import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from bonavox import Authenticator, Defence, InputError, RateLimitError, Reason, Settings
from bonavox.audio import Recording, find_speech
from bonavox.challenge.language import load_language
from bonavox.challenge.words import says_prompt
from bonavox.policy.challenges import random_prompt
from bonavox.store import history
from support import (
    ANSWER,
    ANSWER_DIGITS,
    ANSWER_WORDS,
    audio,
    on_both_databases,
    rig,
    run,
    run_json,
    sample,
)


def samples_of(*files):
    return np.concatenate([find_speech(Recording.load(file).mono()).samples for file in files])


def answer(auth, recording, prompt):
    challenge = auth.challenge("caller")
    rig(auth, prompt)
    return auth.verify("caller", recording, challenge=challenge)


either_kind = pytest.mark.parametrize("prompt", [ANSWER_WORDS, ANSWER_DIGITS])


def test_a_prompt_is_six_different_words_from_the_whole_list():
    settings = Settings()
    prompts = [random_prompt(settings).split(" ") for _ in range(10_000)]
    assert {len(set(prompt)) for prompt in prompts} == {6}
    assert {word for prompt in prompts for word in prompt} == set(load_language().words)


def test_digits_are_even_and_none_follows_itself():
    settings = Settings()
    prompts = [tuple(random_prompt(settings, "digits").split(" ")) for _ in range(2000)]
    assert len(set(prompts)) > 1990
    assert not any(a == b for prompt in prompts for a, b in pairwise(prompt))
    counts = Counter(digit for prompt in prompts for digit in prompt)
    assert all(1300 < counts[digit] < 1900 for digit in "0123456789")


def test_the_settings_choose_the_kind_unless_the_caller_does(auth):
    assert re.fullmatch(r"\d( \d){7}", auth.challenge("owner", kind="digits").prompt)
    with Authenticator(Settings(challenge_kind="Digits", challenge_words=5)) as menu:
        assert re.fullmatch(r"\d( \d){7}", menu.challenge("owner").prompt)
        assert re.fullmatch(r"[a-z]+( [a-z]+){4}", menu.challenge("owner", kind="words").prompt)
    with pytest.raises(InputError, match="'words' or 'digits'"):
        auth.challenge("owner", kind="letters")


# Release 0.2.0 stored its digits without spaces.
@pytest.mark.parametrize("prompt", [ANSWER_WORDS, ANSWER_DIGITS, "2683802"])
def test_the_right_voice_with_the_right_words_passes(caller, prompt):
    result = answer(caller, ANSWER, prompt)
    assert (bool(result), result.challenged) == (True, True)
    assert {Defence.WORDS, Defence.VOICE, Defence.SYNTHESIS, Defence.REUSE} < set(result.defences)
    assert caller.audit_log()[0].challenged


def test_a_passive_result_says_that_no_words_were_checked(auth):
    result = auth.verify("owner", sample("owner-3"))
    assert (bool(result), result.challenged) == (True, False)
    assert Defence.WORDS not in result.defences


@pytest.mark.parametrize("prompt", ["2 6 8 3 9 0 2", ANSWER_WORDS.replace("three", "dolphin")])
def test_other_words_are_a_counted_rejection(caller, prompt):
    result = answer(caller, ANSWER, prompt)
    assert (result.reasons, result.challenged) == ((Reason.WRONG_WORDS,), False)
    assert caller.export("caller").rejections == 1


def test_the_owners_wrong_words_do_not_pass_later(caller):
    assert not answer(caller, ANSWER, "7105914")
    assert caller.verify("caller", ANSWER).reasons == (Reason.REUSED_RECORDING,)


@pytest.mark.slow
@on_both_databases
def test_rejected_audio_pushes_out_no_accepted_audio(auth, monkeypatch):
    monkeypatch.setattr(history, "KEPT_FINGERPRINTS", 1)
    assert auth.verify("owner", sample("owner-3"))
    for name in ("fake", "owner-5", "stranger-1"):
        assert not auth.verify("owner", sample(name), challenge=auth.challenge("owner"))
    assert auth.export("owner").fingerprints == 4
    for name in ("owner-5", "owner-3"):
        assert auth.verify("owner", sample(name)).reasons == (Reason.REUSED_RECORDING,)


@pytest.mark.slow
@either_kind
def test_the_voice_is_judged_where_the_words_are(caller, prompt):
    """A thief says the words, then plays a long recording of the victim."""
    caller.enroll("owner", [sample("owner-1"), sample("owner-2")])
    challenge = caller.challenge("owner")
    rig(caller, prompt)
    both = np.concatenate([samples_of(ANSWER), samples_of(sample("owner-3"), sample("owner-5"))])
    result = caller.verify("owner", audio(both), challenge=challenge)
    assert not result
    short = np.concatenate([samples_of(ANSWER), samples_of(sample("neighbour-1"))[8000:24_000]])
    evidence = caller.examiner.examine(audio(short), prompt=prompt)
    assert says_prompt(evidence.words)
    assert evidence.voice.voiceprint.seconds < len(short) / 16_000 - 0.5


@pytest.mark.slow
@on_both_databases
def test_a_challenge_is_for_one_speaker_once_and_soon(auth, clock):
    auth.enroll("other", sample("neighbour-1"))
    once, late, foreign = auth.challenge("owner"), auth.challenge("owner"), auth.challenge("other")

    def reasons(challenge):
        return auth.verify("owner", sample("owner-3"), challenge=challenge).reasons

    assert reasons(foreign) == reasons("no\0such") == (Reason.CHALLENGE_INVALID,)
    assert reasons(once) == (Reason.WRONG_WORDS,)
    assert reasons(once) == (Reason.CHALLENGE_INVALID,)
    clock.now += 120
    assert reasons(late) == (Reason.CHALLENGE_EXPIRED,)


@on_both_databases
def test_prompts_cannot_be_drawn_until_one_suits(auth, clock):
    with Authenticator(Settings(challenges_per_hour=2), clock=clock) as strict:
        for name in ("owner", "nobody"):
            for _ in range(2):
                strict.challenge(name, discreet=True)
                clock.now += 100
            with pytest.raises(RateLimitError) as refused:
                strict.challenge(name, discreet=True)
            assert refused.value.retry_after == 3400
        clock.now += 3200
        assert len(strict.challenge("owner").prompt.split()) == 6


def test_the_command_line_issues_and_checks(caller, tmp_path):
    assert re.search(r"Say: \d( \d){7}\n", run("challenge", "caller", "--kind", "digits").stdout)
    assert re.search(r"Say: [a-z]+( [a-z]+){5}\n", run("challenge", "caller").stdout)
    _, (challenge,) = run_json("challenge", "caller")
    rig(caller)
    (tmp_path / "empty.wav").touch()
    assert (
        run_json("verify", "caller", tmp_path / "empty.wav", "--challenge", challenge["id"])[0] == 2
    )
    status, (result,) = run_json("verify", "caller", ANSWER, "--challenge", challenge["id"])
    assert (status, result["challenged"]) == (0, True)
