import base64
import hashlib
import re
import shutil

import av
import pytest
from typer.testing import CliRunner

from bonavox import InputError, Settings, check
from bonavox.archives import write_report
from bonavox.archives.error_rates import CHANNEL_NAMES, ErrorRates, possible_channels
from bonavox.cli import app
from bonavox.evidence.examiner import Examiner
from bonavox.lab.data.codecs import MU_LAW, WAV
from support import run, sample, silence, voice


@pytest.fixture(autouse=True)
def _measured(three_answers, monkeypatch):
    """The shipped rates, taken to be those of the detector in use."""
    version = Examiner(Settings()).detector.version
    rates = ErrorRates.load().model_copy(update={"detector": version})
    monkeypatch.setattr(ErrorRates, "load", lambda: rates)


def test_every_channel_has_rates_and_they_hold_for_one_detector():
    rates, examiner = ErrorRates.load(), Examiner(Settings())
    assert rates.channels.keys() == CHANNEL_NAMES.keys()
    assert rates.hold_for(examiner)
    assert not rates.model_copy(update={"detector": "another"}).hold_for(examiner)


def test_a_report_stands_alone_and_identifies_the_file(tmp_path):
    file = shutil.copy(sample("fake"), tmp_path / "<img src=x>.flac")
    assert run("check", file, "--report", tmp_path / "out.html").exit_code == 1
    page = (tmp_path / "out.html").read_text("utf-8")
    assert hashlib.sha256(file.read_bytes()).hexdigest() in page
    for text in ("FLAC", "16000 Hz", ErrorRates.load().detector, "Sounds synthetic", "&lt;img"):
        assert text in page
    assert not re.search("<img|<script|record again", page, re.IGNORECASE)
    (address,) = re.findall('href="([^"]*)"', page)
    content = base64.b64decode(address.removeprefix("data:image/png;base64,"))
    (picture,) = av.CodecContext.create("png", "r").decode(av.Packet(content))
    assert picture.to_ndarray().std() > 20


def test_a_telephone_call_gets_the_rates_of_telephone_lines(tmp_path):
    content, output = MU_LAW.encode(voice("owner-1")), tmp_path / "out.html"
    CliRunner().invoke(app, ["check", "-", "--report", str(output)], input=content)
    page, landline = output.read_text("utf-8"), ErrorRates.load().channels["landline"]
    assert f"Landline (μ-law)</td><td>{landline.genuine_flagged:g} %" in page
    assert CHANNEL_NAMES["clean"] not in page
    assert hashlib.sha256(content).hexdigest() in page


@pytest.mark.parametrize(
    ("codec", "narrowband", "first"),
    [("amrnb", True, "mobile"), ("gsm_ms", True, "gsm"), ("opus", False, "voice-note")],
)
def test_the_codec_chooses_the_channel(codec, narrowband, first):
    assert possible_channels([codec], narrowband=narrowband)[0] == first


def test_no_rates_are_shown_for_other_thresholds(tmp_path):
    write_report(sample("fake"), tmp_path / "out.html", settings=Settings(min_bonafide_score=-99))
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "no measured rates apply" in page
    assert "Fakes passed" not in page


def test_a_report_says_what_was_left_out(folder):
    options = {"end": 12, "skip": folder / "prompts/welcome.wav"}
    result = write_report(folder / "greeted.wav", folder / "out.html", **options)
    assert result == check(folder / "greeted.wav", **options)
    assert "0:00.0 to 0:12.0, but for the known prompts" in (folder / "out.html").read_text("utf-8")


@pytest.mark.parametrize("seconds", [0.001, 3])
def test_a_report_on_silence_says_so(tmp_path, seconds):
    write_report(WAV.encode(silence(seconds)), tmp_path / "out.html")
    assert "No speech was found" in (tmp_path / "out.html").read_text("utf-8")


def test_a_report_overwrites_no_recording_and_takes_only_one(folder):
    with pytest.raises(InputError, match=r"must end in \.html"):
        write_report(sample("fake"), folder / "greeted.wav")
    assert "one recording" in run("check", folder / "archive", "--report", folder / "a.html").stderr
