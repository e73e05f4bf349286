// One speaker: their state, consent and history, and what can be done about them.

import { element, fill } from "../../shared/dom.js";
import { address, currentAddress, lastAddressOf } from "../address.js";
import { api, may, path, superseding } from "../api.js";
import { entriesWith, entryTable } from "../entries.js";
import { actionButton, ask, toast } from "../feedback.js";
import { minute } from "../format.js";
import { icon } from "../icons.js";
import { lastAccepted, optOut, speechOf, stateBadge, unlockButton } from "../people.js";
import { button, facts, hint, linkButton, named, notice, row } from "../widgets.js";

async function download(name) {
  const held = await api("GET", path`speakers/${name}/export`);
  const href = URL.createObjectURL(new Blob([JSON.stringify(held, null, 2)], { type: "application/json" }));
  element("a", { href, download: `${name}.json` }).click();
  toast(notice("accept", ["Exported ", named(name)]));
}

async function erase(name) {
  await api("DELETE", path`speakers/${name}`);
  toast(notice("accept", ["Deleted ", named(name)]));
}

function erasingButton(name, verb, consequence, work) {
  return button(verb, async () => {
    const content = element("p", {}, `Their voiceprint, consents and name are erased, which cannot be undone. ${consequence}`);
    const done = await ask({ title: [`${verb} `, named(name), "?"], content, confirm: verb, danger: true, work: () => work(name) });
    if (done && currentAddress().query.name === name) location.replace(lastAddressOf("speakers"));
  }, { className: "quiet destructive" });
}

function overview(speaker, onChange) {
  const { name } = speaker;
  const consent = speaker.consent ? [named(speaker.consent), hint(minute(speaker.consent_at))] : "None on record";
  const actions = row(
    speaker.locked && unlockButton(name, onChange),
    !speaker.private && speaker.enrolled && may("verify") && linkButton(address("verify", { name }), "Verify"),
    !speaker.private && may("enroll") && linkButton(address("enroll", { name }), "Add speech"),
    actionButton("Export", ["Not exported: ", named(name)], () => download(name)),
    erasingButton(name, "Opt out", "The name cannot be enrolled until it opts in.", optOut),
    erasingButton(name, "Delete", "They can enroll again.", erase),
  );
  const known = facts([["Speech", speechOf(speaker)], ["Last accepted", lastAccepted(speaker)], ["Consent", consent], ["Encoder", speaker.encoder]]);
  return element("div", { className: "card stack" }, known, actions);
}

export function speakerPage() {
  const back = element("a", { className: "back" }, icon("back"), "Speakers");
  const [title, state, content] = [element("h1", { tabIndex: -1 }), element("span", {}), element("div", { className: "stack" })];
  const nextSignal = superseding();

  function draw(speaker, signal) {
    if (signal.aborted) return;
    const history = entryTable({ withSpeaker: false, empty: () => "Nothing has happened yet." });
    const filter = element("a", { href: address("log", { speaker: speaker.name }) }, "Filter in the log");
    fill(state, stateBadge(speaker));
    fill(content, overview(speaker, (changed) => draw(changed, signal)), element("div", { className: "heading" }, element("h2", {}, "History"), filter), history.root);
    history.start(entriesWith({ speaker: speaker.name }));
    if (document.activeElement === document.body) title.focus({ preventScroll: true });
  }

  async function show({ name }) {
    if (!name) return location.replace(lastAddressOf("speakers"));
    const signal = nextSignal();
    back.href = lastAddressOf("speakers");
    fill(title, named(name));
    fill(state);
    fill(content);
    try {
      draw(await api("GET", path`speakers/${name}`, { signal }), signal);
    } catch (error) {
      if (!signal.aborted) fill(content, notice("error", "This speaker cannot be shown", error.message));
    }
  }

  return { root: element("section", { className: "stack" }, element("div", {}, back, row(title, state)), content), show };
}
