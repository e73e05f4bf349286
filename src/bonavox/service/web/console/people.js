// What the list of speakers and a speaker's own page both show and do.

import { api, path } from "./api.js";
import { actionButton, toast } from "./feedback.js";
import { minute, seconds, wholeSeconds } from "./format.js";
import { badge, named, notice } from "./widgets.js";

export function stateBadge({ locked, enrolled }) {
  if (locked) return badge("reject", "Locked");
  return enrolled ? badge("accept", "Enrolled") : badge("retry", "Incomplete");
}

export function speechOf(speaker) {
  if (speaker.private) return "Private mode";
  const lacking = speaker.enrolled ? "" : `, needs ${wholeSeconds(speaker.seconds_needed)} more`;
  return seconds(speaker.speech_seconds) + lacking;
}

export const lastAccepted = ({ last_accepted_at: time }) => (time == null ? "Never" : minute(time));

// `onDone` gets the speaker as they are afterwards.
export function unlockButton(name, onDone) {
  return actionButton("Unlock", ["Not unlocked: ", named(name)], async () => {
    await api("POST", path`speakers/${name}/unlock`);
    toast(notice("accept", ["Unlocked ", named(name)]));
    onDone(await api("GET", path`speakers/${name}`));
  }, { "aria-label": `Unlock ${name}` });
}

export async function optOut(name) {
  await api("PUT", path`speakers/${name}/opt-out`);
  toast(notice("accept", ["Opted out ", named(name)]));
}
