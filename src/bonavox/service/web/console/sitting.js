// One person's enrollment: their consent, their recordings, and what became of each.

import { element, fill } from "../shared/dom.js";
import { address } from "./address.js";
import { may } from "./api.js";
import { channelChoice, fileDrop } from "./files.js";
import { seconds, wholeSeconds } from "./format.js";
import { recordButton } from "./microphone.js";
import { uploadQueue } from "./uploads.js";
import { badge, button, consentTick, hint, linkButton, named, row } from "./widgets.js";

const MAX_SECONDS = 60;
const PASSAGE = "On quiet mornings I walk to the harbour, buy fresh bread, and watch the fishing boats come in. "
  + "Seven or eight gulls usually follow them, hoping for an easy breakfast. "
  + "Then I take the long way home, through the park and over the old bridge.";

// `onNext` is called when the operator turns to someone else.
export function sitting(enrollment, onNext) {
  const { name } = enrollment;
  const consent = consentTick(named(name));
  const ready = () => consent.input.reportValidity();
  const [state, progress] = [element("span", {}), element("div", { className: "progress", "aria-live": "polite" })];
  const uploads = uploadQueue(enrollment, { onProgress: showProgress, ready });
  const channel = channelChoice();
  const recorder = recordButton({ onRecording: (body) => uploads.add([body]), maxSeconds: MAX_SECONDS, ready });
  const sources = element(
    "div",
    { className: "stack" },
    hint("Press Record and have them read the passage, or say anything else."),
    recorder.root,
    element("blockquote", {}, PASSAGE),
    element("div", { className: "inline" }, fileDrop("Choose recordings", (files) => uploads.add(files, channel.value()), ready), channel.root),
  );
  const next = button("Enroll someone else", onNext);
  const top = element("div", { className: "heading" }, row(element("h2", {}, named(name)), state), next);
  const root = element("article", { className: "card stack" }, top, consent.root, sources, progress, uploads.root);

  function showProgress({ complete, speech_seconds: have, seconds_needed: need }) {
    const bar = element("progress", { value: have / (have + need), "aria-label": "Speech for the voiceprint" });
    const text = complete ? ` is enrolled, with ${seconds(have)} of speech.` : ` needs ${wholeSeconds(need)} ${have ? "more " : ""}of speech.`;
    const verify = complete && may("verify") && linkButton(address("verify", { name }), "Verify them");
    fill(progress, bar, row(element("p", {}, named(name), text), verify));
    fill(state, complete ? badge("accept", "Enrolled") : badge(have ? "retry" : "neutral", have ? "Incomplete" : "New"));
  }

  consent.input.addEventListener("change", () => {
    if (consent.input.checked) return;
    recorder.discard();
    uploads.cancel("The consent was withdrawn.");
  });
  showProgress(enrollment);
  return {
    root,
    focus: () => consent.input.focus(),
    // What was chosen goes on uploading, and its consent can still be withdrawn.
    close() {
      recorder.discard();
      sources.remove();
      next.remove();
      if (uploads.root.childElementCount === 0) root.remove();
    },
  };
}
