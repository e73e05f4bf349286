// Send one person's recordings to be enrolled, one at a time, under the name that they began with.

import { element, fill } from "../shared/dom.js";
import { api, may, path } from "./api.js";
import { conclude, reveal } from "./feedback.js";
import { sameVoice, verdict } from "./verdict.js";
import { button, named, notice, row } from "./widgets.js";

const CONSENT = "Ticked in the Bonavox console";
const COUNTED_ONCE_ENROLLED = ["synthetic_speech", "loudspeaker_replay", "inconclusive", "watched_voice"];

// Whether a refusal brings the speaker nearer to a lock.
function countsAgainst({ complete }, { reasons }) {
  return reasons.some((reason) => reason === "different_speaker" || (complete && COUNTED_ONCE_ENROLLED.includes(reason)));
}

// `ready()` says whether the person still consents, and `onProgress` gets each new Enrollment.
export function uploadQueue(enrollment, { onProgress, ready }) {
  const { name } = enrollment;
  const root = element("div", { className: "stack uploads", "aria-live": "polite" });
  const pause = element("div", {});
  let waiting = [], sending = false, recordings = 0;

  const title = (text, { label }) => [`${text} `, named(name), ": ", named(label)];

  function add(bodies, channel, allowWatched = false) {
    if (pause.isConnected) cancel("It was held back, and other speech was given instead.");
    const added = bodies.map((body) => {
      const upload = { body, channel, allowWatched, label: body.name ?? `recording ${++recordings}`, place: element("div", {}) };
      fill(upload.place, notice("busy", title("Waiting, for", upload)));
      return upload;
    });
    root.prepend(...added.map(({ place }) => place));
    reveal(added[0].place);
    waiting.push(...added);
    sendAll();
  }

  function cancel(why) {
    for (const upload of waiting) fill(upload.place, notice("neutral", title("Not sent for", upload), why));
    waiting = [];
    pause.remove();
  }

  // A batch of the wrong person's files must not lock the owner of the name.
  function holdBack() {
    for (const upload of waiting) fill(upload.place, notice("neutral", title("Held back for", upload)));
    const choices = row(button("Send the rest", sendAll), button("Discard the rest", () => cancel("It was discarded.")));
    waiting[0].place.before(pause);
    conclude(pause, notice("retry", ["More refusals could lock ", named(name)], "So the remaining files were held back.", choices));
  }

  async function sendAll() {
    if (sending) return;
    sending = true;
    pause.remove();
    let counted = false;
    while (waiting.length > 0 && !counted) counted = await send(waiting.shift());
    if (waiting.length > 0) holdBack();
    sending = false;
  }

  // Resolves to whether the recording counted against the speaker.
  async function send(upload) {
    const { body, channel, place } = upload, before = enrollment;
    fill(place, notice("busy", title("Sending for", upload)));
    try {
      // Someone else may have taken a free name since it was looked up.
      const options = { body, channel, consent: CONSENT, only_new: before.speech_seconds === 0, allow_watched: upload.allowWatched };
      enrollment = await api("POST", path`speakers/${name}/enroll`, options);
    } catch (error) {
      conclude(place, notice("error", title("Not added to", upload), error.message));
      if (error.status === 409) cancel(error.message);
      return false;
    }
    const [result] = enrollment.clips;
    const overridable = result.reasons.includes("watched_voice") && !before.complete && may("manage");
    const override = overridable && button("Enroll this voice anyway", () => {
      if (!ready()) return;
      override.remove();
      add([body], channel, true);
    });
    onProgress(enrollment);
    const text = result.decision === "accept" ? "Added to" : "Not added to";
    conclude(place, verdict(result, title(text, upload), body.name ? "file" : "microphone", ...sameVoice(enrollment), override));
    return countsAgainst(before, result);
  }

  return { root, add, cancel };
}
