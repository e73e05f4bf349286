"""The web page in real Chromium, with a file as the microphone."""

import os
import re
import shutil
import wave
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from bonavox.audio import Recording
from servers import service_in_thread
from support import ANSWER, audio, new_key, pcm, rig, sample, silence, voice

pytestmark = pytest.mark.slow

expect.set_options(timeout=60_000)
QUIET = "--disable-background-networking --disable-component-update --disable-quic --disable-sync"


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm(samples))
    return path


@contextmanager
def browser_page(url, microphone=None, **options):
    """Fails if the page raises, breaks its content policy, or asks another host for anything."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    flags = [*QUIET.split(), "--use-fake-device-for-media-stream"]
    if microphone:
        flags += [
            "--use-fake-ui-for-media-stream",
            f"--use-file-for-fake-audio-capture={microphone}%noloop",
        ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(**options)
        faults, asked = [], []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        yield page
    assert faults == []
    assert all(address.startswith((url, "data:")) for address in asked)


def sign_in(page, url, secret, section):
    page.goto(f"{url}/#{section}")
    page.get_by_label("API key").fill(secret)
    page.keyboard.press("Enter")


def speak(page, seconds):
    """With the focus on Record, by keyboard alone."""
    page.keyboard.press("Enter")
    meter, timer = (page.locator(f"section:visible {name}") for name in ("meter", ".timer"))
    while meter.evaluate("meter => meter.value") < 0.5:
        assert int(timer.inner_text().removesuffix(" s") or 0) < 30
        page.wait_for_timeout(50)
    expect(timer).to_have_text(re.compile(rf"^([{seconds}-9]|\d\d) s"))
    page.keyboard.press("Enter")


def outcome(page):
    return page.get_by_role("status")


def snap(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


@pytest.fixture
def answer(tmp_path):
    return write_wav(
        tmp_path / "answer.wav", np.concatenate([silence(0.7), Recording.load(ANSWER).mono()])
    )


def test_enrolling_by_microphone_and_from_files(auth, tmp_path):
    microphone = write_wav(tmp_path / "speech.wav", voice("neighbour-1"))
    with service_in_thread(auth) as url, browser_page(url, microphone) as page:
        sign_in(page, url, "wrong", "enroll")
        expect(outcome(page)).to_contain_text("not known")
        sign_in(page, url, new_key(auth), "enroll")
        expect(page.get_by_role("heading", name="Enroll a speaker")).to_be_focused()
        page.keyboard.press("Tab")
        page.keyboard.type("Grace")
        for key in ("Tab", "Space", "Tab"):
            page.keyboard.press(key)
        speak(page, 4)
        expect(page.locator(".progress")).to_contain_text("more are needed")
        files = [sample(name) for name in ("fake", "neighbour-2", "neighbour-3")]
        page.get_by_label("Or add recordings").set_input_files(files)
        expect(outcome(page)).to_contain_text("sounds synthetic")
        expect(page.locator(".progress")).to_contain_text("Grace is enrolled")
        snap(page, "enroll")
    assert auth.speaker("Grace").consent


def test_answering_a_challenge(caller, answer):
    with service_in_thread(caller) as url, browser_page(url, answer) as page:
        sign_in(page, url, new_key(caller, "verify", "scores"), "verify")
        expect(page.get_by_role("link")).to_have_text(["Verify"])
        page.get_by_role("textbox", name="Name").fill("caller")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Record")).to_be_focused()
        snap(page, "challenge")
        rig(caller)
        speak(page, 5)
        expect(outcome(page)).to_contain_text("Accepted")


def test_checking_marks_the_suspect_stretch(auth, tmp_path):
    before = voice("owner-1", "owner-2")
    call = write_wav(tmp_path / "call.wav", np.concatenate([before, voice("fake", "owner-3")]))
    desk = {"viewport": {"width": 960, "height": 600}}
    with service_in_thread(auth) as url, browser_page(url, **desk) as page:
        sign_in(page, url, new_key(auth), "check")
        page.get_by_label("Recording", exact=True).set_input_files(call)
        expect(outcome(page)).to_contain_text("Sounds spoofed")
        snap(page, "check")
        mark, plot = (page.locator(name).bounding_box() for name in (".marks span", "canvas"))
        start = (mark["x"] - plot["x"]) / plot["width"] * Recording.load(call).seconds
        assert abs(start - len(before) / 16_000) < 2


@pytest.mark.parametrize("width", [360, 1000])
def test_managing_speakers_whose_names_are_markup(auth, width):
    name = '<img src=x onerror="alert(1)">/\''
    auth.enroll(name, audio(voice("neighbour-1")))
    with (
        service_in_thread(auth) as url,
        browser_page(url, viewport={"width": width, "height": 640}) as page,
    ):
        page.on("dialog", lambda dialog: dialog.accept())
        sign_in(page, url, new_key(auth), "log")
        expect(page.get_by_role("cell", name=name)).to_be_visible()
        snap(page, f"log-{width}")
        page.get_by_role("link", name="Speakers").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export owner").click()
        assert '"fingerprints": 2' in download.value.path().read_text()
        snap(page, f"speakers-{width}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("main img").count() == 0
        page.get_by_role("button", name=f"Delete {name}").click()
        expect(outcome(page)).to_contain_text("Deleted")
    assert [speaker.name for speaker in auth.speakers()] == ["owner"]
