// Record from the microphone into a WAV file. However a recording ends, the microphone closes.

// Each of these leaves marks like those of synthetic speech.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const HIGHEST_RATE = 48000;
const WATCH_MILLISECONDS = 250;
const STALLED_AFTER_WATCHES = 20;
const LEVEL_FALL_PER_SECOND = 1.5;
const FAULTS = {
  NotAllowedError: "The browser blocks the microphone. Allow it for this page, then try again.",
  NotFoundError: "No microphone was found. Connect one, then try again.",
  NotReadableError: "Another program is using the microphone. Close it, then try again.",
};
const LEFT = "The recording stopped because you left it. Nothing was sent.";
const GONE = "The microphone stopped working. Check it, then try again.";

function wav(blocks, rate) {
  // Studio equipment runs at 96 kHz or more, which adds nothing but size.
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(rate / HIGHEST_RATE)));
  const samples = new Int16Array(blocks.reduce((sum, block) => sum + block.length, 0) / step);
  let [count, sum] = [0, 0];
  for (const block of blocks) {
    for (const sample of block) {
      sum += Math.max(-1, Math.min(1, sample));
      if (++count % step) continue;
      samples[count / step - 1] = Math.round((32767 * sum) / step);
      sum = 0;
    }
  }
  const size = samples.byteLength;
  const format = new Uint32Array([16, 0x10001, rate / step, (2 * rate) / step, 0x100002]); // PCM, mono, 16 bits
  return new Blob(["RIFF", new Uint32Array([36 + size]), "WAVEfmt ", format, "data", new Uint32Array([size]), samples]);
}

// Start recording. Call it straight from a click, or Safari keeps the audio context suspended.
//
// `onLevel(level, seconds)` gets the level, from 0 at -60 dBFS to 1 at full scale, and the length so
// far. `close()` on the result returns the file. The microphone closes by itself, and `onLost` gets
// an error, if the tab or the element `control` is hidden, or if the device goes or stalls.
// A recording carries on from `after`, an earlier result.
export async function openMicrophone(onLevel, { control, onLost, after } = {}) {
  if (!navigator.mediaDevices) throw new Error("A browser opens the microphone only over HTTPS, or on localhost.");
  const context = new AudioContext();
  const rate = context.sampleRate;
  const blocks = after?.rate === rate ? [...after.blocks] : [];
  const life = new AbortController();
  const { signal } = life;
  // Safari suspends a context while it asks for the microphone, and during a phone call.
  const resume = () => context.resume().catch(() => {});
  context.addEventListener("statechange", () => context.state !== "running" && resume(), { signal });
  resume();
  const asked = navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  let opened = false;
  let quietWatches = 0;

  function lose(message) {
    if (signal.aborted) return;
    life.abort(new Error(message));
    if (opened) onLost?.(signal.reason);
  }

  const watch = setInterval(() => {
    if (control?.getClientRects().length === 0) lose(LEFT);
    else if (opened && ++quietWatches > STALLED_AFTER_WATCHES) lose(GONE);
  }, WATCH_MILLISECONDS);
  document.addEventListener("visibilitychange", () => document.hidden && lose(LEFT), { signal });
  addEventListener("pagehide", () => lose(LEFT), { signal });
  const closed = new Promise((resolve) => {
    signal.addEventListener("abort", () => {
      clearInterval(watch);
      context.close();
      // The permission may still be granted after the page has moved on.
      asked.then((stream) => stream.getTracks().forEach((track) => track.stop()), () => {});
      resolve();
    });
  });

  try {
    const loaded = context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
    await Promise.race([Promise.all([asked, loaded]), closed]);
    signal.throwIfAborted();
    const stream = await asked;
    stream.getTracks()[0].addEventListener("ended", () => lose(GONE), { signal });
    const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
    let seconds = blocks.reduce((sum, block) => sum + block.length, 0) / rate;
    let level = 0;
    tap.port.onmessage = ({ data: block }) => {
      if (signal.aborted) return;
      const peak = block.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-3);
      level = Math.max(1 + Math.log10(peak) / 3, level - (LEVEL_FALL_PER_SECOND * block.length) / rate);
      quietWatches = 0;
      blocks.push(block);
      onLevel(Math.min(level, 1), (seconds += block.length / rate));
    };
    context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
    resume();
  } catch (error) {
    life.abort();
    throw error instanceof DOMException ? new Error(FAULTS[error.name] ?? "The microphone could not be opened. Try again.") : error;
  }
  opened = true;
  return {
    blocks,
    rate,
    close() {
      life.abort();
      return wav(blocks, rate);
    },
  };
}
