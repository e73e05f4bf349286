// Record from the microphone into a WAV file, with a level meter.

import { report } from "./show.js";

const MAX_SECONDS = 60;
// Each of these leaves marks like those of synthetic speech.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const FAULTS = {
  NotAllowedError: "The browser blocks the microphone. Allow it for this page, then try again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "Another program is using the microphone.",
};

function wav(blocks, rate) {
  const samples = new Int16Array(blocks.reduce((sum, block) => sum + block.length, 0));
  let at = 0;
  for (const block of blocks) {
    for (const sample of block) samples[at++] = Math.round(32767 * Math.max(-1, Math.min(1, sample)));
  }
  const size = samples.byteLength;
  const format = new Uint32Array([16, 0x10001, rate, 2 * rate, 0x100002]); // PCM, mono, 16 bits
  return new Blob(["RIFF", new Uint32Array([36 + size]), "WAVEfmt ", format, "data", new Uint32Array([size]), samples]);
}

async function listen(onBlock) {
  if (!navigator.mediaDevices) throw new Error("A browser opens the microphone only over HTTPS, or on localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch((error) => {
    throw new Error(FAULTS[error.name] ?? error.message);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
  const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
  const blocks = [];
  tap.port.onmessage = ({ data }) => onBlock(data, (blocks.push(data) * data.length) / context.sampleRate);
  context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
  return () => {
    tap.port.onmessage = null;
    for (const track of stream.getTracks()) track.stop();
    context.close();
    return wav(blocks, context.sampleRate);
  };
}

// The page's Record button starts and stops. `send` gets the file, and returns what to show.
export function attachRecorder(page, send, ready = () => true) {
  const [button, meter, timer] = [".record", "meter", ".timer"].map((name) => page.querySelector(name));
  let stop = null;

  function finish() {
    const file = stop();
    stop = null;
    meter.value = 0;
    button.textContent = "Record";
    button.classList.remove("recording");
    return file;
  }

  function onBlock(samples, seconds) {
    const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-6);
    meter.value = Math.max(1 + Math.log10(peak) / 3, meter.value - 0.004);
    timer.textContent = `${seconds.toFixed(0)} s`;
    if (seconds >= MAX_SECONDS) button.click();
  }

  async function start() {
    stop = await listen(onBlock);
    button.textContent = "Stop";
    button.classList.add("recording");
  }

  button.addEventListener("click", async (event) => {
    event.preventDefault();
    if (button.getAttribute("aria-disabled") === "true" || (!stop && !ready())) return;
    // Not `disabled`, which would drop the keyboard's focus.
    button.setAttribute("aria-disabled", "true");
    await (stop ? report(page, () => send(finish()), "Judging…") : report(page, start));
    button.setAttribute("aria-disabled", "false");
  });
  // The microphone never stays open behind another section.
  addEventListener("hashchange", () => stop && finish());
}
