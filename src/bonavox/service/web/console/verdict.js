// Show a result: what was found, what to do, and the scores.

import { element } from "../shared/dom.js";
import { explain } from "./advice.js";
import { score, seconds, wait, words } from "./format.js";
import { hint, named, notice } from "./widgets.js";

export function soundsLike(hit) {
  return element("p", { className: "flag" }, "Sounds like ", named(hit.name), " on the watchlist ", named(hit.watchlist), ".");
}

export function sameVoice({ same_voice_as: names }) {
  return names.map((name) => element("p", { className: "flag" }, "The same voice seems to be enrolled as ", named(name), "."));
}

function details({ speaker_score: voice, bonafide_score: genuine, speech_seconds: speech, defences }) {
  const parts = [
    voice != null && `Voice ${score(voice)}`,
    genuine != null && `Genuine ${score(genuine)}`,
    speech > 0 && `${seconds(speech)} of speech`,
    defences.length > 0 && `Checked: ${defences.map(words).join(", ")}`,
  ].filter(Boolean);
  return parts.length > 0 && hint(parts.join(" · "));
}

// `title` names whom and what the result is about. `screen` chooses the advice.
export function verdict(result, title, screen, ...more) {
  return notice(
    result.decision,
    title,
    explain(result.reasons, screen),
    result.locked_seconds && `The lock ends in ${wait(result.locked_seconds)}.`,
    ...result.watchlist_hits.map(soundsLike),
    details(result),
    ...more,
  );
}
