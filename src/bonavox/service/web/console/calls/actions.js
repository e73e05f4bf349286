// What an agent can do about a call. Each dialog keeps the call that it was opened for.
// `send` is like `api`, under a key or a call's token.

import { element } from "../../shared/dom.js";
import { explain } from "../advice.js";
import { path } from "../api.js";
import { ask, toast } from "../feedback.js";
import { wholeSeconds } from "../format.js";
import { sameVoice } from "../verdict.js";
import { consentTick, field, hint, nameInput, named, notice } from "../widgets.js";

const about = (call) => hint("Call ", named(call.id));

function requireAccepted(result) {
  if (result.decision !== "accept") throw new Error(explain(result.reasons, "call"));
}

export function claim(send, call) {
  const name = nameInput();
  return ask({
    title: "Who does the caller say they are?",
    content: [about(call), field("Name", name), hint("Each claim counts as an attempt on that name.")],
    confirm: "Verify",
    work: () => send("PUT", path`calls/${call.id}/speaker`, { json: { name: name.value.trim() } }),
  });
}

export function enroll(send, call) {
  const consent = consentTick("The caller");
  const name = nameInput({ value: call.speaker ?? "" });
  return ask({
    title: "Enroll the caller",
    content: [about(call), element("p", {}, "First make sure who they are in another way."), field("Name", name), consent.root],
    confirm: "Enroll",
    async work() {
      const json = { name: name.value.trim(), consent: "Ticked by an agent for a call" };
      const enrollment = await send("POST", path`calls/${call.id}/enroll`, { json });
      const { clips, complete, seconds_needed: needed } = enrollment, twins = sameVoice(enrollment);
      requireAccepted(clips.find(({ decision }) => decision === "accept") ?? clips[0]);
      toast(complete
        ? notice(twins.length > 0 ? "retry" : "accept", ["Enrolled ", named(json.name)], ...twins)
        : notice("retry", [named(json.name), ` needs ${wholeSeconds(needed)} more of speech`]));
    },
  });
}

export function watch(send, call) {
  const [list, name] = [nameInput({ value: "fraud" }), nameInput({ value: call.id })];
  return ask({
    title: "Put the caller on a watchlist",
    content: [about(call), field("Watchlist", list), field("Name for the voice", name)],
    confirm: "Watch",
    async work() {
      const json = { watchlist: list.value.trim(), name: name.value.trim() };
      requireAccepted(await send("POST", path`calls/${call.id}/watch`, { json }));
      toast(notice("accept", ["Put ", named(json.name), " on the watchlist ", named(json.watchlist)]));
    },
  });
}
