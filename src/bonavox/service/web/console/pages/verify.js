// Have a speaker answer a challenge. The words, the recording and the result belong to one name.

import { element, fill } from "../../shared/dom.js";
import { rewriteAddress } from "../address.js";
import { api, path, superseding } from "../api.js";
import { conclude, reveal } from "../feedback.js";
import { recordButton } from "../microphone.js";
import { verdict } from "../verdict.js";
import { button, field, form, heading, hint, nameInput, named, notice } from "../widgets.js";

const TITLES = { accept: "Accepted", reject: "Rejected", retry: "Not decided" };
const MAX_SECONDS = 30;

function promptCard(challenge, onRecording) {
  const recorder = recordButton({ onRecording, maxSeconds: MAX_SECONDS });
  recorder.control.setAttribute("aria-describedby", "prompt");
  const root = element(
    "div",
    { className: "card stack" },
    element("div", {}, element("h2", {}, "Words for ", named(challenge.speaker)), hint("Press Record, read the words aloud in order, then press Stop.")),
    element("p", { className: "prompt", id: "prompt" }, challenge.prompt),
    recorder.root,
  );
  return { root, recorder };
}

export function verifyPage() {
  const input = nameInput({ oninput: withdraw });
  const stage = element("div", { className: "stack", "aria-live": "polite" });
  const nextSignal = superseding();
  let asking;

  // Clears the stage, since nothing on it is about the name that is typed now.
  function withdraw() {
    asking?.recorder.discard();
    fill(stage);
    return nextSignal();
  }

  // A place for one outcome. Once it is withdrawn, its outcome comes as a toast.
  function newPlace(shown) {
    const place = element("div", {}, shown);
    fill(stage, place);
    reveal(place);
    return place;
  }

  async function issue(name) {
    const signal = withdraw();
    input.value = name;
    try {
      const challenge = await api("POST", path`speakers/${name}/challenges`, { signal });
      asking = promptCard(challenge, (body) => answer(challenge, body));
      newPlace(asking.root);
      asking.recorder.control.focus();
    } catch (error) {
      if (!signal.aborted) newPlace(notice("error", ["No words for ", named(name)], error.message));
    }
  }

  async function answer({ id, speaker }, body) {
    const title = (text) => [`${text}: `, named(speaker)];
    const place = newPlace(notice("busy", title("Verifying")));
    const again = button("Get new words", () => issue(speaker));
    try {
      const result = await api("POST", path`speakers/${speaker}/verify`, { body, challenge: id });
      conclude(place, verdict(result, title(TITLES[result.decision]), "challenge", again));
    } catch (error) {
      conclude(place, notice("error", title("Not verified"), error.message, again));
    }
    if (document.activeElement === document.body) again.focus({ preventScroll: true });
  }

  const title = heading("Verify a speaker", "The words, the voice and the checks for fakes must all pass.");
  const start = form("card inline", () => issue(input.value.trim()), field("Name", input), element("button", {}, "Get words"));
  return {
    root: element("section", { className: "stack narrow" }, title, start, stage),
    show({ name }) {
      rewriteAddress("verify", {});
      if (name) issue(name);
    },
  };
}
