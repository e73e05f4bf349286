"""Real Chromium for the browser tests, with a file as its microphone."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)
_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    *("--disable-sync", "--disable-gpu", "--use-fake-device-for-media-stream"),
]


@contextmanager
def running_chromium(microphone):
    """Yields a browser whose microphone plays that WAV file, read anew each time that it opens.

    Playwright keeps an event loop running in this thread, so hold it for a module at most.
    """
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    flags = [*_FLAGS, f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def new_page(browser, origin, **options):
    """Fails if a page raises, breaks its content policy, or asks another host for anything."""
    faults, asked = [], []
    with browser.new_context(**{"permissions": ["microphone"]} | options) as context:
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on(
            "console", lambda line: "Security Policy" in line.text and faults.append(line.text)
        )
        context.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        yield context.new_page()
    assert faults == []
    assert all(address.startswith((origin, "data:")) for address in asked)


def snap(page, name):
    """Save what the page shows, if SCREENSHOTS names a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
