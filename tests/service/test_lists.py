"""Searching and counting speakers, filtering the log, and the routes that the console adds."""

import io
import wave

import pytest
from crowds import copy_owner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bonavox import Client, ConflictError, InputError
from bonavox.audio import Recording
from bonavox.results import SpeakerCounts
from servers import service_in_thread
from support import likeness, new_key, on_both_databases, pcm, sample, stereo, voice

NAMES = ["Émile", "emil", "ИВАН", "Steve", "Eve", "50%", "a_b", "a*b", "[x]", "a?", "a\\b", "^.$"]


def names(found):
    return [entry.name for entry in found]


@on_both_databases
def test_a_search_finds_any_part_of_a_name_in_any_case(auth):
    copy_owner(auth, *NAMES)

    @given(st.sampled_from(NAMES), st.integers(0, 4), st.integers(1, 5), st.booleans())
    @settings(suppress_health_check=list(HealthCheck), max_examples=60)
    def check(name, start, length, swapped):
        part = name[start:][:length]
        expected = sorted(n for n in [*NAMES, "owner"] if part.lower() in n.lower())
        assert names(auth.speakers(search=part.swapcase() if swapped else part)) == expected

    check()
    assert names(auth.speakers(search="E\u0301MI")) == ["Émile"]
    assert names(auth.speakers(search="eve", after="Eve")) == ["Steve"]
    assert auth.speakers(search="É*" * 128) == []


@on_both_databases
def test_each_name_is_in_one_state_and_a_lock_runs_out(auth, clock):
    copy_owner(auth, "half", enrolled_at=None)
    copy_owner(auth, "half and locked", enrolled_at=None, locked_until=clock.now + 60)
    copy_owner(auth, "paused", paused_until=clock.now + 60)
    copy_owner(auth, "spent", needs_unlock=True)
    auth.opt_out("half gone")
    auth.opt_out("gone")
    assert auth.count_speakers() == SpeakerCounts(enrolled=1, incomplete=1, locked=3, opted_out=2)
    assert auth.count_speakers(search="HALF") == SpeakerCounts(0, 1, 1, 1)
    assert names(auth.speakers(state="locked")) == [s.name for s in auth.speakers() if s.locked]
    assert names(auth.opt_outs(limit=1)) == ["gone"]
    assert names(auth.opt_outs(after="gone")) == names(auth.opt_outs(search="H")) == ["half gone"]
    clock.now += 60
    assert names(auth.speakers(state="enrolled")) == ["owner", "paused"]
    assert names(auth.speakers(state="incomplete")) == ["half", "half and locked"]
    with pytest.raises(InputError, match="enrolled, incomplete, locked"):
        auth.speakers(state="asleep")


@on_both_databases
def test_only_a_verification_counts_as_accepted_and_the_log_can_be_filtered(auth, clock):
    start = clock.now
    assert auth.enroll("owner", sample("owner-5"))
    assert not auth.verify("owner", sample("stranger-1"))
    assert auth.speaker("owner").last_accepted_at is None
    auth.watch("fraud", "case 1", sample("owner-1"))
    clock.now += 10
    assert auth.verify("owner", sample("owner-3"))
    clock.now += 10
    assert not auth.verify("owner", sample("owner-3"))
    assert auth.speaker("owner").last_accepted_at == start + 10
    assert auth.speakers() == [auth.speaker("owner")] == [auth.export("owner").speaker]

    def ages(name=None, **wanted):
        return [entry.time - start for entry in auth.audit_log(name, **wanted)]

    assert ages(action="verify") == [20, 10, 0]
    assert ages("owner", action="verify", decision="reject") == [20, 0]
    assert ages(reason="reused_recording") == [20]
    assert ages(reason="recording") == []
    assert ages(flagged=True, until=start + 10) == [10]
    with pytest.raises(InputError, match="verdict"):
        auth.audit_log(verdict="accept")


def test_a_taken_name_can_be_refused_at_no_cost_to_its_owner(auth):
    with pytest.raises(ConflictError, match="taken"):
        auth.enroll("owner", sample("stranger-1"), only_new=True)
    assert auth.export("owner").rejections == 0
    assert auth.enrollment("owner").complete
    assert (auth.enrollment("new").speech_seconds, auth.enrollment("new").seconds_needed) == (0, 8)
    begun = auth.enroll("new", sample("neighbour-1"), only_new=True)
    assert auth.enrollment("new").seconds_needed == begun.seconds_needed


def test_a_name_that_is_taken_while_the_models_run_is_refused_too(auth, monkeypatch):
    examine = auth.examiner.examine

    def slowly(*arguments, **options):
        copy_owner(auth, "new")
        return examine(*arguments, **options)

    monkeypatch.setattr(auth.examiner, "examine", slowly)
    with pytest.raises(ConflictError, match="taken"):
        auth.enroll("new", sample("stranger-1"), only_new=True)


def test_the_client_lists_as_the_library_does(auth, monkeypatch):
    monkeypatch.setattr("bonavox.service.client._LONGEST_PAGE", 2)
    copy_owner(auth, *NAMES)
    copy_owner(auth, "Steve 2", needs_unlock=True)
    for name in ("Eve", "emil", "gone"):
        auth.opt_out(name)
    with service_in_thread(auth) as url, Client(url, new_key(auth)) as client:
        for ask in (
            lambda source: source.speakers(),
            lambda source: source.speakers(after="50%", limit=3),
            lambda source: source.speakers(search="eve", state="locked"),
            lambda source: source.count_speakers(search="e"),
            lambda source: source.opt_outs(),
            lambda source: source.audit_log(action="enroll", decision="accept", flagged=False),
            lambda source: source.audit_log(reason="speech_added", until=2e9, limit=1),
            lambda source: source.enrollment("owner"),
        ):
            assert ask(client) == ask(auth) != []
        with pytest.raises(ConflictError, match="taken"):
            client.enroll("owner", sample("owner-1"), only_new=True)
        clips = [sample("owner-1"), sample("owner-2")]
        enrollment = client.enroll("new", clips, consent="form 7", only_new=True)
        assert enrollment.complete
        assert enrollment.same_voice_as


def test_playback_gives_what_was_judged_or_one_side_of_it(auth):
    speech, call = voice("owner-4"), io.BytesIO()
    with wave.open(call, "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm(stereo(voice("stranger-1"), speech)[0]))
    with service_in_thread(auth) as url, Client(url, new_key(auth, "check")) as client:
        raw = client.send("POST", "playback", pcm(speech), encoding="pcm_s16le", sample_rate=16000)
        side = client.send("POST", "playback", call.getvalue(), channel=2)
    for played in (raw, side):
        assert played.startswith(b"RIFF")
        assert likeness(Recording.load(played).mono(), speech) > 0.99
