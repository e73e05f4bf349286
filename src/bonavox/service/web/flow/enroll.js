// The enrollment page: consent, a text to read, and progress while the person speaks.

import { adviceFor, triesLeft } from "./advice.js";
import { Flow } from "./flow.js";
import { setUpRecordButton } from "./record-button.js";
import { SpeechGauge } from "./speech-gauge.js";
import { byId, setText, showView, tell } from "./views.js";

// The gauge is rough, so the bar asks for more speech than the service does.
const MARGIN = 1.25;
const REFUSED = ["We could not use that recording", "Speak yourself, in a quiet place, with any voice filter off."];
const FAILED = { tone: "bad", title: "Your voice was not set up", text: "Nothing was stored. Go back to the app to carry on." };

const flow = new Flow("enrollment", "set-up");
const bar = byId("progress");
let task;
let gauge;
// The recording so far, which the next one carries on.
let earlier;
// How much more speech the gauge found in it than the service did.
let surplus;

function startOver() {
  [gauge, earlier, surplus, bar.value] = [new SpeechGauge(), null, 0, 0];
  setText("hint", "Press Record, then read aloud.");
  showView("task");
}

const progress = () => (gauge.speechSeconds - surplus) / (MARGIN * task.seconds_needed);
const hasRoom = () => gauge.seconds < task.max_recording_seconds - 1;

function askForMore() {
  bar.value = progress();
  setText("hint", "Press Record to read a bit more.");
  showView("task");
}

function showResult({ decision, reasons: [reason], speech_seconds: heard, tries_left: left }) {
  if (decision === "accept") {
    flow.finish({ tone: "good", title: "Your voice is set up", text: "Thank you. You can carry on in the app." });
  } else if (!left) {
    flow.finish(FAILED);
  } else if (reason === "too_little_speech" && hasRoom()) {
    surplus = gauge.speechSeconds - heard;
    askForMore();
  } else {
    const advice = adviceFor(reason, REFUSED);
    tell({ ...advice, text: `${advice.text} ${triesLeft(left)}.` }, "Try again", startOver);
  }
}

setUpRecordButton({
  onStart: () => ({ maxSeconds: task.max_recording_seconds, after: earlier }),
  onLevel(level, seconds) {
    gauge.add(level, seconds);
    bar.value = Math.max(bar.value, progress());
    setText("hint", bar.value < 1 ? "Read on until the bar is full." : "That is enough. Press Stop.");
  },
  onStop(microphone) {
    earlier = microphone;
    // What cannot pass is not sent, and so costs no try.
    if (!gauge.heardSound) tell(adviceFor("no_speech"), "Try again", startOver);
    else if (gauge.seconds < task.seconds_needed) askForMore();
    else flow.send({ body: microphone.close(), agreed: true }, showResult, () => flow.giveUp(FAILED));
  },
  onRetry: startOver,
});
byId("consent").addEventListener("submit", (event) => {
  event.preventDefault();
  startOver();
});
flow.start(() =>
  flow.load("GET", "", (loaded) => {
    task = loaded;
    setText("wording", task.consent);
    showView("consent");
  }),
);
