// The login page: words to read, and fresh ones after a try that fails.

import { adviceFor, triesLeft } from "./advice.js";
import { Flow } from "./flow.js";
import { setUpRecordButton } from "./record-button.js";
import { SpeechGauge } from "./speech-gauge.js";
import { byId, setText, showView, tell } from "./views.js";

const [MIN_SECONDS, MAX_SECONDS] = [1, 30];
// A clock that runs all the time would hurry people.
const COUNTDOWN_SECONDS = 30;
const LONG_PROMPT_LETTERS = 44;
const NOT_VERIFIED = ["We could not confirm it is you", "Speak in your usual voice, in a quiet place."];

const flow = new Flow("login", "sign-in");
let wordsExpireAt;
let gauge;

function load() {
  flow.load("POST", "/prompt", (task) => {
    wordsExpireAt = Date.now() + 1000 * task.prompt_seconds_left;
    setText("hint", "Press Record, then read this aloud.");
    setText("prompt", task.prompt);
    byId("prompt").classList.toggle("long", task.prompt.length > LONG_PROMPT_LETTERS);
    setText("tries", triesLeft(task.tries_left));
    setText("countdown", "");
    showView("task");
  });
}

const offerNewWords = () => tell(adviceFor("challenge_expired"), "Get new words", load);

function showResult({ decision, reasons, tries_left: left }) {
  const advice = adviceFor(reasons[0], NOT_VERIFIED);
  if (decision === "accept") flow.finish({ tone: "good", title: "Voice accepted", text: "Thank you. You can carry on in the app." });
  else if (left) tell({ ...advice, text: `${advice.text} ${triesLeft(left)}.` }, "Try again with new words", load);
  else flow.finish({ ...advice, tone: "bad", text: "No tries are left. Go back to the app to sign in another way." });
}

setUpRecordButton({
  onStart() {
    gauge = new SpeechGauge();
    return { maxSeconds: MAX_SECONDS };
  },
  onLevel(level, seconds) {
    gauge.add(level, seconds);
    setText("hint", "Listening. Press Stop when done.");
  },
  onStop(microphone) {
    // What cannot pass is not sent, and so costs no try.
    if (gauge.seconds < MIN_SECONDS) tell(adviceFor("too_little_speech"), "Try again", load);
    else if (!gauge.heardSound) tell(adviceFor("no_speech"), "Try again", load);
    else flow.send({ body: microphone.close() }, showResult, offerNewWords);
  },
  onRetry: load,
});
setInterval(() => {
  if (byId("task").hidden) return;
  const seconds = Math.ceil((wordsExpireAt - Date.now()) / 1000);
  if (seconds <= 0) offerNewWords();
  else if (seconds <= COUNTDOWN_SECONDS) setText("countdown", `${seconds} s for these words`);
}, 250);
flow.start(load);
