// The sections in which someone speaks: enrollment and the challenge.

import { api, speakerPath } from "./api.js";
import { attachRecorder } from "./recorder.js";
import { notice, report, showPrompt, verdict } from "./show.js";

const CONSENT = "Ticked on the Bonavox web page";

export function setUpEnrollment(page) {
  const form = page.querySelector("form");
  const [label, bar] = page.querySelector(".progress").children;

  async function add(body) {
    const path = speakerPath(form.speaker.value.trim(), "enroll");
    const { name, clips, complete, speech_seconds: have, seconds_needed: need } =
      await api("POST", path, { body, consent: CONSENT });
    bar.value = have / (have + need);
    label.textContent = complete
      ? `${name} is enrolled, with ${have.toFixed(1)} s of speech`
      : `${have.toFixed(1)} s of speech so far; ${Math.ceil(need)} s more are needed`;
    const title = clips[0].decision === "accept" ? (complete ? "Enrolled" : "Added") : "Not added";
    return verdict(clips[0], body.name ? `${title}: ${body.name}` : title);
  }

  attachRecorder(page, add, () => form.reportValidity());
  form.speaker.addEventListener("input", () => {
    // Each person agrees for themselves.
    if (bar.value) form.consent.checked = false;
    [bar.value, label.textContent] = [0, "No speech yet"];
  });
  form.files.addEventListener("change", async () => {
    const files = [...form.files.files];
    form.files.value = "";
    if (!form.reportValidity()) return;
    await report(page, async () => {
      const shown = [];
      for (const file of files) {
        shown.push(await add(file).catch((error) => notice("error", `Not added: ${file.name}`, error.message)));
      }
      return shown;
    }, "Judging…");
  });
}

export function setUpChallenge(page) {
  const form = page.querySelector("form");
  let challenge;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    page.querySelector(".answer").hidden = true;
    report(page, async () => {
      challenge = await api("POST", speakerPath(form.speaker.value.trim(), "challenges"));
      showPrompt(page, challenge.prompt);
    });
  });
  attachRecorder(page, async (body) => {
    const result = await api("POST", speakerPath(challenge.speaker, "verify"), { body, challenge: challenge.id });
    page.querySelector(".answer").hidden = true;
    form.querySelector("button").focus();
    return verdict(result);
  });
}
