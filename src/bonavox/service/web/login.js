// The page that an app shows in a frame or a new window, with a login's token after the #.

import { request } from "./api.js";
import { attachRecorder } from "./recorder.js";
import { report, showPrompt, verdict } from "./show.js";

const page = document.querySelector("section");
const token = location.hash.slice(1);
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

attachRecorder(page, async (body) => {
  const result = await request(token, "POST", "login", { body });
  page.querySelector(".answer").hidden = true;
  // Only a cue: the app's back end fetches the result itself.
  (opener ?? parent).postMessage("bonavox-answered", "*");
  return verdict(result);
});
report(page, async () => {
  if (!token) throw new Error("This page needs the link that the app gave you. Start again there.");
  showPrompt(page, (await request(token, "GET", "login")).prompt);
});
