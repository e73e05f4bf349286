import numpy as np
import pytest
from numpy.random import default_rng

from bonavox import InputError
from support import voice

pytest.importorskip("torch")

from bonavox.lab.audit.channels import choose_channels
from bonavox.lab.data import call_codecs
from bonavox.lab.data.acoustics import at_speech_level
from bonavox.lab.data.channels import NAMED_CHANNELS
from bonavox.lab.data.simulations import CHANNELS, simulate

SPEECH = at_speech_level(voice("owner-1")[16_000:24_000])


def test_the_lab_has_the_channels_that_the_detector_is_measured_on():
    assert set(NAMED_CHANNELS.values()) < set(CHANNELS.values())
    expected = at_speech_level(NAMED_CHANNELS["mobile"](at_speech_level(SPEECH), default_rng(0)))
    np.testing.assert_array_equal(simulate("Mobile", SPEECH, default_rng(0)), expected)


def test_each_channel_does_something_of_its_own():
    heard = [simulate(name, SPEECH, default_rng(3)) for name in CHANNELS.keys() - {"live"}]
    assert all(np.isfinite(samples).all() and len(samples) > 7000 for samples in heard)
    assert len({samples.tobytes() for samples in heard}) == len(heard)


@pytest.mark.parametrize(("name", "snr_db"), [("noise_30", 30), ("noise_15", 15)])
def test_noise_is_as_far_below_the_speech_as_its_name_says(name, snr_db):
    noise = CHANNELS[choose_channels([name])[0][0]](SPEECH, default_rng(0)) - SPEECH
    assert 10 * np.log10(np.sum(SPEECH**2) / np.sum(noise**2)) == pytest.approx(snr_db, abs=0.01)


def test_without_the_telephone_libraries_the_other_channels_work(monkeypatch):
    load = call_codecs._library
    monkeypatch.setattr(call_codecs, "_library", lambda name, _: load(name, 99))
    released = ["mp3", "aac", "opus", "g722", "mu_law", "noise_30", "noise_15", "room", "live"]
    assert len(choose_channels(released)[0]) == len(released)
    chosen, notes = choose_channels(["everyday"])
    assert (chosen, len(notes)) == (["clean", "faster", "landline"], 4)
    with pytest.raises(InputError, match=r"gsm cannot be simulated here.*libgsm"):
        choose_channels(["gsm"])
