// The button that starts and stops a recording, and shows the level meanwhile.

import { openMicrophone } from "../recorder.js";
import { element } from "../shared/dom.js";
import { byId, icon, tell } from "./views.js";

const BARS = 5;

// `onStart()` returns { maxSeconds, after }, as the recording should have them. `onLevel(level,
// seconds)` follows it, and `onStop(microphone)` gets it, closed. After a fault, `onRetry` goes on.
export function setUpRecordButton({ onStart, onLevel, onStop, onRetry }) {
  const button = byId("record");
  const bars = element("span", { className: "bars" }, ...Array.from({ length: BARS }, () => element("i", {})));
  let microphone = null;

  function show(state) {
    button.className = state;
    // Not `disabled`, which would drop the keyboard's focus.
    button.setAttribute("aria-disabled", state === "opening");
    const labels = { ready: "Record", opening: "Opening the microphone…", recording: "Stop" };
    button.replaceChildren(state === "recording" ? bars : icon("microphone"), labels[state]);
  }

  function release() {
    const closed = microphone;
    microphone?.close();
    microphone = null;
    show("ready");
    return closed;
  }

  function fail(error) {
    release();
    // If the page hid the button, it has a message of its own.
    if (!byId("task").hidden) tell({ tone: "bad", title: "We could not record", text: error.message }, "Try again", onRetry);
  }

  async function start() {
    const { maxSeconds, after } = onStart();
    const follow = (level, seconds) => {
      if (byId("task").hidden) return release();
      bars.style.setProperty("--level", level.toFixed(2));
      onLevel(level, seconds);
      if (seconds >= maxSeconds) onStop(release());
    };
    show("opening");
    microphone = await openMicrophone(follow, { control: button, onLost: fail, after });
    show("recording");
  }

  button.addEventListener("click", () => {
    if (microphone) onStop(release());
    else if (button.className === "ready") start().catch(fail);
  });
  show("ready");
}
