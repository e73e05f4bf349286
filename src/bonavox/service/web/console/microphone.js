// A Record button, with a level meter and a timer.

import { element, fill } from "../shared/dom.js";
import { openMicrophone } from "../recorder.js";
import { toast } from "./feedback.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";
import { button, notice } from "./widgets.js";

// `onRecording` gets a WAV file when the operator presses Stop, or after `maxSeconds`.
// Hiding the button, or `discard()`, closes the microphone and drops what it heard.
export function recordButton({ onRecording, maxSeconds, ready = () => true }) {
  const control = button([], toggle, { className: "record" });
  const meter = element("meter", { "aria-label": "Microphone level", high: 0.95, optimum: 0.5 });
  const timer = element("span", { className: "timer" });
  // The recording under way. It has no microphone until the browser has given leave.
  let take = null;

  function draw() {
    const open = Boolean(take?.microphone);
    fill(control, icon(open ? "stop" : "microphone"), open ? "Stop" : "Record");
    control.classList.toggle("danger", open);
    [meter.value, timer.textContent] = [0, clock(0)];
  }

  function close() {
    const file = take?.microphone?.close();
    take = null;
    draw();
    return file;
  }

  function onLevel(level, seconds) {
    if (!take?.microphone) return;
    [meter.value, timer.textContent] = [level, clock(Math.floor(seconds))];
    if (seconds >= maxSeconds) onRecording(close());
  }

  async function open() {
    const own = (take = {});
    const onLost = (error) => {
      if (take !== own) return;
      close();
      toast(notice("error", "Nothing was recorded", error.message));
    };
    try {
      own.microphone = await openMicrophone(onLevel, { control, onLost });
      if (take === own) draw();
      else own.microphone.close();
    } catch (error) {
      onLost(error);
    }
  }

  function toggle() {
    if (take?.microphone) onRecording(close());
    else if (!take && ready()) open();
  }

  draw();
  addEventListener("hashchange", close);
  return { root: element("div", { className: "recorder" }, control, meter, timer), control, discard: close };
}
