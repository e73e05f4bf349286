"""Consent, opting out, expiry, export and watchlists."""

from statistics import NormalDist

import pytest

from bonavox import Authenticator, ConflictError, Defence, Settings, UnknownSpeakerError
from support import audio, on_both_databases, run, run_json, sample, sql, voice

pytestmark = on_both_databases
DAY = 86_400


def test_consent_is_recorded_sealed_and_exported(auth, clock):
    auth.enroll("new", sample("neighbour-1"), consent="form 7, by phone")
    assert b"form 7" not in b"".join(
        bytes(c or b"") for (c,) in sql(auth, "SELECT sealed_consent FROM speakers")
    )
    held = auth.export("new")
    assert (held.speaker.consent, held.speaker.consent_at) == ("form 7, by phone", clock.now)
    assert (held.fingerprints, held.voiceprint) == (1, None)
    assert [entry.action for entry in held.audit_log] == ["export", "enroll"]
    _, (printed,) = run_json("export", "new", "--voiceprint")
    assert len(printed["voiceprint"]) >= 192


def test_an_opt_out_erases_and_lasts_where_a_delete_does_not(auth):
    assert run("opt-out", "owner").exit_code == 0
    assert auth.speakers() == []
    with pytest.raises(ConflictError, match="opted out"):
        auth.enroll("owner", sample("owner-1"))
    assert auth.export("owner").opted_out_at
    auth.opt_in("owner")
    assert auth.enroll("owner", sample("owner-1")).clips[0]
    auth.delete("owner")
    assert auth.enroll("owner", sample("owner-1")).clips[0]


def test_speakers_expire_only_with_a_retention_period(auth, clock):
    clock.now += 3000 * DAY
    assert auth.expire() == 0
    assert auth.verify("owner", sample("owner-3"))
    with Authenticator(Settings(retention_days=10), clock=clock) as keeping:
        clock.now += 9 * DAY
        assert keeping.verify("owner", sample("owner-5"))
        clock.now += 9 * DAY
        assert keeping.expire() == 0
        clock.now += DAY
        assert keeping.identify(sample("owner-1")).reasons == ("no_match",)
        with pytest.raises(UnknownSpeakerError):
            keeping.verify("owner", sample("owner-4"))
        assert keeping.expire() == 1
    assert sql(auth, "SELECT name FROM keys.speaker_keys") == []


def test_a_watched_voice_is_flagged_and_the_decision_stands(auth):
    assert Defence.WATCHLIST not in auth.verify("owner", sample("stranger-1")).defences
    assert run("watchlist", "add", "fraud", "case 7", sample("neighbour-1")).exit_code == 0
    clean = auth.verify("owner", sample("owner-3"))
    assert (clean.watchlist_hits, Defence.WATCHLIST in clean.defences) == ((), True)
    attempt = auth.verify("owner", sample("neighbour-2"))
    enrolled = auth.enroll("new", sample("neighbour-2")).clips[0]
    for result in (attempt, enrolled):
        assert [(hit.watchlist, hit.name) for hit in result.watchlist_hits] == [("fraud", "case 7")]
    assert enrolled
    assert auth.audit_log()[0].flagged
    assert run("watchlist", "remove", "fraud", "case 7").exit_code == 0
    assert not auth.verify("owner", sample("neighbour-2")).watchlist_hits


def test_each_watched_voice_takes_a_share_of_the_false_hit_rate(auth):
    known, probe = (audio(voice(name)[:32_000]) for name in ("neighbour-1", "neighbour-2"))
    assert auth.watch("fraud", "near", known)
    prints = [auth.examiner.examine(clip).voice.voiceprint for clip in (known, probe)]
    chance = NormalDist().cdf(-auth.examiner.recogniser.scorer.match(*prints).quantile)
    auth.settings = auth.settings.model_copy(update={"watchlist_false_hit_rate": 1.1 * chance})

    def hits():
        return [hit.name for hit in auth.identify(probe).watchlist_hits]

    assert hits() == ["near"]
    assert auth.watch("other", "far", sample("owner-1"))
    assert "near" not in hits()


def test_a_search_follows_what_another_process_changes(auth):
    assert auth.identify(sample("owner-3")).speaker == "owner"
    with Authenticator() as other:
        other.delete("owner")
        other.enroll("renamed", [sample("owner-1"), sample("owner-2")])
    assert auth.identify(sample("owner-5")).speaker == "renamed"
