// Put results on the page. Text only ever goes in as text.

const TITLES = { accept: "Accepted", reject: "Rejected", retry: "Try again" };

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const words = (code) => code.replaceAll("_", " ");

export function notice(tone, title, ...lines) {
  const paragraphs = lines.map((line) => (line instanceof Node ? line : element("p", {}, line)));
  return element("div", { className: `verdict ${tone}` }, element("strong", {}, title), ...paragraphs);
}

export function verdict(result, title = TITLES[result.decision]) {
  const lines = [result.message];
  for (const { start, end, channel } of result.suspect_stretches) {
    lines.push(`Suspect: ${clock(start)} to ${clock(end)}${channel ? ` on channel ${channel}` : ""}.`);
  }
  for (const hit of result.watchlist_hits) {
    lines.push(`Flagged: sounds like ${hit.name} on the watchlist ${hit.watchlist}.`);
  }
  if (result.locked_seconds) lines.push(`The lock ends in ${Math.ceil(result.locked_seconds)} s.`);
  const details = Object.entries({ "Speaker score": result.speaker_score, "Bona fide score": result.bonafide_score })
    .filter(([, score]) => score != null)
    .map(([name, score]) => `${name} ${score > 0 ? "+" : ""}${score.toFixed(1)}`);
  if (result.defences.length) details.push(`Checked: ${result.defences.map(words).join(", ")}`);
  return notice(result.decision, title, ...lines, element("p", { className: "detail" }, details.join(" · ")));
}

// Shows what `work` returns, or why it failed, in the page's live region.
export async function report(page, work, waiting) {
  const outcome = page.querySelector(".outcome");
  outcome.replaceChildren(...(waiting ? [notice("busy", waiting)] : []));
  try {
    outcome.replaceChildren(...[(await work()) ?? []].flat());
  } catch (error) {
    outcome.replaceChildren(notice("error", "That did not work", error.message));
  }
}

export function showPrompt(page, prompt) {
  // Spaces make a screen reader say each digit.
  const groups = prompt.match(/.{1,4}/g).map((group) => [...group].join(" "));
  page.querySelector(".prompt").textContent = groups.join("   ");
  page.querySelector(".answer").hidden = false;
  page.querySelector(".record").focus();
}
