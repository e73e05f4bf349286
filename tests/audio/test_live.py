"""Raw streams: their encodings, their speech, and packets that come late, twice or never."""

import io

import av
import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from bonavox import AudioError
from bonavox.audio import find_speech
from bonavox.audio.live import Encoding, LiveAudio, LiveSpeech
from bonavox.audio.packets import PacketOrder
from bonavox.audio.silero import SpeechDetector
from bonavox.evidence.examiner import fingerprint_speech
from bonavox.evidence.windows import WINDOW_CHUNKS, Window
from bonavox.features.copies import REUSE_STRENGTH, copy_strength
from bonavox.features.fingerprint import Fingerprint
from support import silence, voice

PACKETS = [bytes([number]) * 160 for number in range(150)]
LOST = Encoding.MU_LAW.silence * 160


def heard(samples):
    speech = LiveSpeech()
    for at in range(0, len(samples), 16_000):
        speech.add(samples[at : at + 16_000])
    speech.add(samples[:0], last=True)
    return speech


def played(numbers, clock=lambda number: 0.02 * number):
    order = PacketOrder(Encoding.MU_LAW, 8000)
    return b"".join(order.put(PACKETS[n], clock(n)) for n in numbers) + order.flush()


@pytest.mark.parametrize("encoding", [Encoding.MU_LAW, Encoding.A_LAW])
def test_g711_is_decoded_as_ffmpeg_does(encoding):
    codes = bytes(range(256)) * 70
    with av.open(
        io.BytesIO(codes), format=str(encoding), options={"sample_rate": "8000"}
    ) as container:
        expected = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    live = LiveAudio(encoding)
    live.add(codes)
    samples = np.concatenate([live.take_second(), live.take_second(), live.take_rest()])
    assert np.allclose(samples, soxr.resample(expected / 32768, 8000, 16_000), atol=1e-4)
    live = LiveAudio(encoding)
    live.add(encoding.silence * 800)
    assert np.abs(live.take_rest()).max() < 1e-3


@pytest.mark.parametrize(
    ("encoding", "rate"), [("pcm_s16le", 100), ("pcm_s16le", 0), ("opus", None)]
)
def test_a_format_that_no_call_has_is_refused(encoding, rate):
    with pytest.raises(AudioError, match="mono"):
        LiveAudio(encoding, rate)


def test_a_stream_finds_the_speech_of_the_whole_and_hears_each_chunk_once(monkeypatch):
    samples = np.concatenate([voice("owner-4"), silence(30), voice("owner-5")])
    whole, counts, detect = set(find_speech(samples).chunks), [], SpeechDetector.probabilities

    def counting(detector, chunks, **how):
        counts.append(len(chunks))
        return detect(detector, chunks, **how)

    monkeypatch.setattr(SpeechDetector, "probabilities", counting)
    streamed = set(heard(samples).take(10**6).chunks)
    assert len(whole ^ streamed) < 0.05 * len(whole)
    assert sum(counts) == len(samples) // 512


def test_windows_leave_the_fingerprint_of_the_recording():
    speech = heard(np.concatenate([silence(12), voice("owner-3")]))
    joined = Fingerprint.joined([Window(speech.take(WINDOW_CHUNKS)).fingerprint for _ in range(2)])
    recorded = fingerprint_speech(voice("owner-3"), find_speech(voice("owner-3")))
    assert copy_strength(recorded, [joined]) > 5 * REUSE_STRENGTH
    assert joined.peaks.max() >> 8 < 125 * 15


@given(
    st.lists(st.floats(0, 4), min_size=150, max_size=150), st.sets(st.integers(1, 148), max_size=9)
)
def test_late_and_repeated_packets_are_put_in_order_and_lost_ones_filled(delays, lost):
    sent = [0, *sorted(set(range(1, 150)) - lost, key=lambda number: number + delays[number])]
    twice = [number for number in sent for _ in range(1 + (number % 7 == 0))]
    expected = b"".join(LOST if number in lost else PACKETS[number] for number in range(150))
    assert played(twice) == expected


def test_a_packet_that_is_far_too_late_is_dropped():
    assert played([0, *range(2, 100), 1, 100]) == b"".join([PACKETS[0], LOST, *PACKETS[2:101]])


def test_rounded_jumping_and_restarted_clocks_lose_no_audio():
    assert played(range(150), lambda n: 0.0205 * n + 0.003 * (n % 2)) == b"".join(PACKETS)
    assert played(range(150), lambda n: 0.02 * n + 500 * (n < 50)) == b"".join(PACKETS)
    jumped = played(range(150), lambda n: 0.02 * n + 1e12 * (n >= 50))
    assert jumped == b"".join([*PACKETS[:50], LOST * 50, *PACKETS[50:]])


@pytest.mark.parametrize(("payload", "start"), [(b"odd", 0), (b"even", np.nan), (b"even", np.inf)])
def test_a_malformed_packet_is_an_error(payload, start):
    with pytest.raises(AudioError):
        PacketOrder(Encoding.PCM, 8000).put(payload, start)


def test_what_the_detector_only_half_takes_for_speech_is_left_out(monkeypatch):
    def as_on_a_song(_, chunks, **__):
        return np.where(np.arange(len(chunks)) == 9, 0.97, 0.8)

    monkeypatch.setattr(SpeechDetector, "probabilities", as_on_a_song)
    assert heard(voice("owner-3")).seconds == 0
