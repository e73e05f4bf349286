"""`check` on a call: for each speaker, on a part of it, and without its prompts."""

import numpy as np
import pytest

from bonavox import AudioError, InputError, Reason, check
from bonavox._common.times import parse_clock
from bonavox.archives import KnownPrompts
from bonavox.audio import SAMPLE_RATE, find_speech
from bonavox.lab.data.conversations import through
from conversations import mono_call, said, share_of
from support import audio, run, run_json, sample, silence, voice

GREETING_SECONDS = len(voice("fake")) / SAMPLE_RATE


@pytest.mark.slow
def test_only_the_fake_speaker_of_a_mono_call_is_blamed():
    samples, speaking = mono_call(("neighbour-1",), ("fake",), turn=2)
    result = check(audio(samples))
    assert result.reasons == (Reason.SYNTHETIC_SPEECH,)
    assert [speaker.decision == "reject" for speaker in result.speakers] == [False, True]
    assert share_of(result.suspect_stretches, speaking == 1) > 0.7
    assert share_of(result.suspect_stretches, speaking == 0) < 0.15


def test_a_part_is_judged_alone_and_keeps_the_files_clock(folder):
    call = folder / "greeted.wav"
    assert run("check", call, "--start", GREETING_SECONDS).exit_code == 0
    status, (result,) = run_json("check", call, "--start", "0:02", "--end", GREETING_SECONDS)
    assert status == 1
    assert all(1.9 < s["start"] < s["end"] <= GREETING_SECONDS for s in result["suspect_stretches"])
    assert result["speakers"][0]["turns"][-1]["end"] > GREETING_SECONDS - 1


def test_a_part_that_does_not_exist_is_an_error():
    for span in ({"start": -1}, {"start": 2, "end": 2}, {"start": float("nan")}):
        with pytest.raises(InputError, match="later"):
            check(sample("fake"), **span)
    with pytest.raises(AudioError, match="before the start"):
        check(sample("fake"), start=60)


def test_times_are_seconds_or_minutes_and_seconds():
    assert {parse_clock(text) for text in ("3675.5", "61:15.5", "1:01:15.5", "3675.5s")} == {3675.5}
    for text in ("1:75", "1,5", "-1", "nan", ""):
        with pytest.raises(InputError, match="no time"):
            parse_clock(text)


def test_a_synthetic_greeting_flags_a_call_only_until_it_is_known(folder):
    assert run("check", folder / "greeted.wav").exit_code == 1
    outcome = run("check", folder / "greeted.wav", "--skip", folder / "prompts")
    assert outcome.exit_code == 0
    assert "Skipped: 0:00." in outcome.stdout


def test_a_prompt_alone_is_not_accepted_and_hides_no_other_fake():
    fake = voice("fake")
    assert check(audio(fake), skip=audio(fake)).decision == "retry"
    assert check(audio(fake), skip=audio(fake[: 2 * SAMPLE_RATE])).decision == "reject"


def skipped_shares(line, *parts):
    call = through(line, np.concatenate(parts), np.random.default_rng(0))
    places = np.repeat(np.arange(len(parts)), list(map(len, parts)))[::512]
    spoken = find_speech(call).chunks
    played = KnownPrompts([audio(said("stranger-1")), audio(said("fake"))]).played_in(call)[spoken]
    return [played[places[spoken] == place].mean() for place in range(len(parts))]


@pytest.mark.parametrize("line", ["landline", "mobile"])
def test_a_prompt_is_found_on_a_line_each_time_and_only_as_far_as_it_plays(line):
    prompt, caller = said("fake"), said("owner-1")
    shares = skipped_shares(line, caller[:30_011], prompt / 3, prompt[:24_000], caller[30_011:])
    assert min(shares[1:3]) > 0.9
    assert max(shares[0], shares[3]) < 0.1


def test_a_voice_on_top_of_a_prompt_is_still_judged():
    prompt = said("fake")
    assert skipped_shares("landline", prompt + np.resize(said("owner-1"), len(prompt)))[0] < 0.35


def test_a_silent_prompt_is_an_error():
    with pytest.raises(AudioError, match="silent"):
        KnownPrompts(audio(silence(1)))
