// Enroll one person after another. Each gets a sitting, whose name cannot change.

import { element, fill } from "../../shared/dom.js";
import { address, rewriteAddress } from "../address.js";
import { api, may, path, superseding } from "../api.js";
import { reveal } from "../feedback.js";
import { seconds } from "../format.js";
import { sitting } from "../sitting.js";
import { button, field, form, heading, linkButton, nameInput, named, notice, row } from "../widgets.js";

function takenWarning({ name, complete, speech_seconds: speech }, onSamePerson) {
  return notice(
    "retry",
    [named(name), complete ? " is already enrolled" : " has begun to enroll"],
    `This name has a voiceprint of ${seconds(speech)} of speech. Another person's voice counts as a rejection, and a few of those lock the owner out. For someone else, choose another name.`,
    row(button("It is the same person: add speech", onSamePerson), may("manage") && linkButton(address("speaker", { name }), "See their page")),
  );
}

export function enrollPage() {
  const input = nameInput({ oninput: withdraw });
  const start = form("card inline", () => lookUp(input.value.trim()), field("Name", input), element("button", {}, "Start"));
  const warning = element("div", { role: "alert" });
  const sittings = element("div", { className: "stack" });
  const nextSignal = superseding();
  let open;

  function withdraw() {
    fill(warning);
    return nextSignal();
  }

  function next() {
    open?.close();
    [open, input.value, start.hidden] = [null, "", false];
    input.focus();
  }

  function begin(enrollment) {
    withdraw();
    open = sitting(enrollment, next);
    start.hidden = true;
    sittings.prepend(open.root);
    open.focus();
  }

  async function lookUp(name) {
    const signal = withdraw();
    try {
      const found = await api("GET", path`speakers/${name}/enroll`, { signal });
      if (found.speech_seconds === 0) return begin(found);
      fill(warning, takenWarning(found, () => begin(found)));
    } catch (error) {
      if (!signal.aborted) fill(warning, notice("error", [named(name), " cannot be enrolled"], error.message));
    }
    reveal(warning);
  }

  const title = heading("Enroll a speaker", "A few sentences make a voiceprint. The audio is not kept.");
  return {
    root: element("section", { className: "stack narrow" }, title, start, warning, sittings),
    show({ name }) {
      rewriteAddress("enroll", {});
      if (!name) return;
      next();
      lookUp((input.value = name));
    },
  };
}
