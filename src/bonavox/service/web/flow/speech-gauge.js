// Estimate how much speech a recording holds so far, from its level. The service has the last word.

const FRAME_SECONDS = 0.1;
// Levels run from 0 to 1 over 60 dB.
const DECIBEL = 1 / 60;
const FAINTEST = 6 * DECIBEL;
const ABOVE_NOISE = 8 * DECIBEL;
const BELOW_LOUD = 24 * DECIBEL;

export class SpeechGauge {
  #frames = [];
  speechSeconds = 0;
  seconds = 0;
  // False while the microphone has given nothing but silence, as a muted one does.
  heardSound = false;

  add(level, seconds) {
    this.seconds = seconds;
    this.heardSound ||= level > FAINTEST;
    if (seconds < (this.#frames.length + 1) * FRAME_SECONDS) return;
    this.#frames.push(level);
    const sorted = Float32Array.from(this.#frames).sort();
    const [noise, loud] = [0.03, 0.9].map((share) => sorted[Math.floor(share * sorted.length)]);
    const least = Math.max(FAINTEST, noise + ABOVE_NOISE, loud - BELOW_LOUD);
    this.speechSeconds = FRAME_SECONDS * sorted.filter((frame) => frame > least).length;
  }
}
