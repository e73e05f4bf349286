"""Watch a page's microphone, and put speech into it all at once, since real time is too slow."""

import base64
import re

import numpy as np
import pytest
import soxr

from bonavox.audio import SAMPLE_RATE, Recording
from support import silence

# Notes what the page opens. Its contexts start suspended, as Safari's do. Unless `live` is set,
# the device's blocks arrive empty, so that a recording holds just what a test feeds it.
WATCH_MICROPHONE = """
window.opened = { streams: [], contexts: [] };
const ask = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
if (ask) navigator.mediaDevices.getUserMedia = async (wanted) => {
  await window.permission;
  opened.streams.push(await ask(wanted));
  return opened.streams.at(-1);
};
window.AudioContext = class extends AudioContext {
  constructor() {
    super({ sampleRate: window.rate ?? 16000 });
    opened.contexts.push(this);
    this.suspend();
  }
};
window.AudioWorkletNode = class extends AudioWorkletNode {
  constructor(...all) {
    super(...all);
    opened.tap = this;
    this.port.addEventListener("message", (event) => {
      if (window.live) return;
      event.stopImmediatePropagation();
      this.port.onmessage({ data: new Float32Array(0) });
    });
  }
};
"""
IS_CLOSED = """() => opened.streams.length > 0
  && opened.streams.every((stream) => !stream.active)
  && opened.contexts.every((context) => context.state === "closed")"""
SAY = """(encoded) => {
  const samples = new Float32Array(Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0)).buffer);
  for (let at = 0; at + 128 <= samples.length; at += 128) {
    opened.tap.port.onmessage({ data: samples.slice(at, at + 128) });
  }
}"""


def spoken(*files):
    return np.concatenate([silence(0.4), *(Recording.load(file).mono() for file in files)])


def button(view, name):
    return view.get_by_role("button", name=name)


def start_recording(view):
    button(view, re.compile("^Record")).click()
    button(view, "Stop").wait_for()


def feed(view, samples):
    rate = view.evaluate("opened.contexts.at(-1).sampleRate")
    view.evaluate(SAY, base64.b64encode(soxr.resample(samples, SAMPLE_RATE, rate)).decode())


def say(view, samples):
    start_recording(view)
    feed(view, samples)
    button(view, "Stop").click()


def expect_closed(view):
    # Not `wait_for_function`, which the content policy forbids.
    for _ in range(300):
        if view.evaluate(IS_CLOSED):
            return
        view.wait_for_timeout(50)
    pytest.fail("The microphone is still open.")
