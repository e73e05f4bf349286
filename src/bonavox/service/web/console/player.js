// Play a checked recording over its spectrogram, as a whole or one suspect stretch at a time.

import { element, fill } from "../shared/dom.js";
import { api } from "./api.js";
import { toast } from "./feedback.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";
import { spectrogramCanvas } from "./spectrogram.js";
import { button, named, notice, row } from "./widgets.js";

const span = ({ start, end, channel }) => `${clock(start, 1)}–${clock(end, 1)}${channel ? `, channel ${channel}` : ""}`;

export function pauseAllBut(kept) {
  for (const audio of document.querySelectorAll("audio")) if (audio !== kept) audio.pause();
}

export function player(file, { spectrogram, suspect_stretches: stretches }) {
  const { seconds, top_hertz: topHertz } = spectrogram;
  const percent = (time) => `${(100 * time) / seconds}%`;
  const audio = element("audio", { preload: "auto", onplay: started, onpause: draw, ontimeupdate: follow });
  const toggle = button([], () => (audio.paused ? play({ start: position < seconds - 0.1 ? position : 0 }) : audio.pause()), { className: "play" });
  const slider = element("input", { type: "range", min: 0, max: seconds, step: "any", "aria-label": "Position", oninput: seek });
  const playhead = element("div", { className: "playhead" });
  const time = element("span", { className: "timer" });
  const addresses = new Map();
  let position = 0, stopAt = Infinity, latest = 0;

  // The service decodes the file, since browsers know few formats and may count time differently.
  function addressOf(channel) {
    if (!addresses.has(channel)) {
      const fetched = api("POST", "playback", { body: file, channel }).then(URL.createObjectURL);
      fetched.catch(() => addresses.delete(channel));
      addresses.set(channel, fetched);
    }
    return addresses.get(channel);
  }

  // A position can be set only once the length is known.
  function load(address) {
    return new Promise((resolve, reject) => {
      audio.onloadedmetadata = resolve;
      audio.onerror = () => reject(new Error("The browser cannot play sound."));
      audio.src = address;
    });
  }

  async function play({ start, end = Infinity, channel = null }) {
    const own = ++latest;
    fill(toggle, icon("busy"), "Play");
    try {
      const address = await addressOf(channel);
      if (own === latest && audio.src !== address) await load(address);
      if (own !== latest || !root.offsetParent) return;
      [audio.currentTime, position, stopAt] = [start, start, end];
      await audio.play();
    } catch (error) {
      // Safari refuses to start so long after the click. The next click finds the sound ready.
      const cause = error.name === "NotAllowedError" ? "The sound is ready now. Press Play again." : error.message;
      if (error.name !== "AbortError") toast(notice("error", ["Not played: ", named(file.name)], cause));
    } finally {
      draw();
    }
  }

  function started() {
    pauseAllBut(audio);
    draw();
    (function everyFrame() {
      follow();
      if (!audio.paused) requestAnimationFrame(everyFrame);
    })();
  }

  function follow() {
    if (audio.paused && !audio.ended) return;
    moveTo(Math.min(audio.currentTime, stopAt));
    if (position >= stopAt) audio.pause();
  }

  function seek() {
    stopAt = Infinity;
    moveTo(slider.valueAsNumber);
    if (audio.src) audio.currentTime = position;
  }

  function moveTo(place) {
    position = slider.value = place;
    playhead.style.left = percent(place);
    time.textContent = `${clock(place, 1)} / ${clock(seconds, 1)}`;
    slider.setAttribute("aria-valuetext", clock(place));
  }

  function draw() {
    fill(toggle, icon(audio.paused ? "play" : "pause"), audio.paused ? "Play" : "Pause");
  }

  function mark(stretch) {
    // The keyboard and screen readers get the larger button below the plot.
    const made = element("div", { className: "mark", title: `Play ${span(stretch)}`, onclick: () => play(stretch) }, element("b", {}, "Suspect"));
    Object.assign(made.style, { left: percent(stretch.start), width: percent(stretch.end - stretch.start) });
    return made;
  }

  const scale = (className, titles) => element("div", { className, "aria-hidden": "true" }, titles.map((title) => element("span", {}, title)));
  const hertz = scale("hertz", [`${topHertz / 1000} kHz`, topHertz / 2000, 0]);
  const ticks = scale("ticks", [0, 1, 2, 3, 4].map((quarter) => clock((seconds * quarter) / 4, 1)));
  const chips = stretches.map((stretch) => button([icon("play"), span(stretch)], () => play(stretch), {
    className: "chip",
    "aria-label": `Play the suspect stretch ${span(stretch)}`,
  }));
  const plot = element("div", { className: "plot" }, spectrogramCanvas(spectrogram), hertz, slider, stretches.map(mark), playhead);
  const root = element("figure", {}, plot, ticks, row(toggle, time, element("div", { className: "row chips" }, chips)), audio);
  draw();
  moveTo(0);
  return { root, release: () => addresses.forEach((address) => address.then(URL.revokeObjectURL, () => {})) };
}
