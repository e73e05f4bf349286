"""How a long call is watched: at a low duty, and closely as soon as something looks wrong."""

import numpy as np
import pytest

from bonavox import Reason, Settings
from bonavox.audio import find_speech
from bonavox.evidence.examiner import Examiner
from bonavox.evidence.records import Genuineness
from bonavox.evidence.windows import WINDOW_CHUNKS, Window, WindowExaminer
from bonavox.policy.call_decisions import LOOK_SHARES
from bonavox.policy.call_monitor import CallMonitor, spoofing_in
from bonavox.speaker.encoder import Encoder
from bonavox.spoof.detector import Detector, Finding
from support import pcm, voice


class ScriptedDetector(WindowExaminer):
    """Each window has the score that the test gave it. Speech is synthetic below -4."""

    def genuineness(self, windows, share=1.0):
        for window in windows:
            window.examined = True
        return Genuineness(Finding(np.mean([window.score for window in windows]), -4, 1), None)


def flagged_at(scores, **settings):
    """The number of the window that raises the flag, if any, and the share that was examined."""
    monitor = CallMonitor(ScriptedDetector(Examiner(Settings(**settings))), None)
    speech, windows = find_speech(voice("owner-3")), []
    for number, score in enumerate(scores):
        windows.append(Window(speech.part(slice(512 * (number % 50), 512 * WINDOW_CHUNKS))))
        windows[-1].score, windows[-1].examined = score, False
        monitor.hear(windows[-1])
        if monitor.is_due:
            monitor.check()
        if spoofing_in(monitor.genuineness):
            return number, None
    return None, np.mean([window.examined for window in windows])


def test_the_looks_use_the_whole_rate_and_no_more():
    assert sum(LOOK_SHARES.values()) == pytest.approx(1)


def test_a_steady_call_is_checked_at_a_low_duty_unless_the_operator_says_otherwise():
    assert 0.3 < flagged_at([4] * 45)[1] < 0.5
    assert flagged_at([4] * 10, call_check_every=1) == (None, 1)


@pytest.mark.parametrize("genuine", range(6, 12))
def test_a_fake_is_flagged_within_three_windows_wherever_it_begins(genuine):
    assert genuine < flagged_at([4] * genuine + [-8] * 6)[0] < genuine + 3


def test_a_sharp_fall_is_evidence_where_the_same_score_from_the_start_is_not():
    assert flagged_at([5] * 8 + [-2] * 6)[0] < 8 + 4
    assert flagged_at([-2] * 14)[0] is None
    assert flagged_at([9] * 8 + [0] * 6)[0] is None


def test_one_bad_window_is_no_alert():
    assert flagged_at([4] * 8 + [-9] + [4] * 6, call_check_every=1)[0] is None


@pytest.mark.slow
def test_distortion_cannot_keep_a_call_verified_unchecked(auth):
    call = auth.call("owner")
    call.feed(pcm(voice("owner-4", "owner-5")))
    assert call.result
    loud = voice("fake", "owner-3", "fake")
    call.feed(pcm(np.clip(loud, -0.4 * loud.std(), 0.4 * loud.std())))
    assert call.over
    assert call.result.reasons in [(Reason.CLIPPED,), (Reason.SPEAKER_CHANGED,)]


def test_no_model_hears_a_window_twice(auth, monkeypatch):
    heard = {Encoder: [], Detector: []}

    def counting(run):
        def counted(model, samples, **how):
            heard[type(model)].append(len(samples) / 16_000)
            return run(model, samples, **how)

        return counted

    monkeypatch.setattr(Encoder, "voiceprint", counting(Encoder.voiceprint))
    monkeypatch.setattr(Detector, "vectors", counting(Detector.vectors))
    call = auth.call("owner", call_id="c")
    call.feed(pcm(voice("neighbour-1", "neighbour-2", "neighbour-3")))
    call.claim("owner")
    call.end()
    seconds = auth.calls.get("c").speech_seconds + 1e-6
    assert 10 < sum(heard[Detector]) <= seconds
    assert sum(heard[Encoder]) <= seconds
