// Check recordings for synthetic speech. Each file gets a card of its own.

import { element } from "../../shared/dom.js";
import { api } from "../api.js";
import { conclude, reveal } from "../feedback.js";
import { fileDrop } from "../files.js";
import { clock, seconds } from "../format.js";
import { player } from "../player.js";
import { verdict } from "../verdict.js";
import { badge, heading, hint, iconButton, named, notice, row } from "../widgets.js";

const TITLES = { accept: "Sounds genuine", reject: "Sounds spoofed", retry: "Cannot be judged" };

function eachSpeaker({ speakers = [] }) {
  if (speakers.length < 2) return [];
  return speakers.map(({ speaker, channel, decision, turns, speech_seconds: speech }) => row(
    badge(decision, TITLES[decision]),
    hint(`Speaker ${speaker}${channel ? ` on channel ${channel}` : ""}, from ${clock(turns[0]?.start ?? 0, 1)}, ${seconds(speech)} of speech`),
  ));
}

function fileCard(file) {
  const title = (text) => [`${text}: `, named(file.name)];
  const outcome = element("div", { role: "status" }, notice("busy", title("Checking")));
  const root = element("article", { className: "card stack checked" }, outcome, iconButton("close", `Remove ${file.name}`, remove));
  const removal = new AbortController();
  let playing;

  function remove() {
    removal.abort();
    playing?.release();
    root.remove();
  }

  async function check() {
    try {
      const result = await api("POST", "check", { body: file, spectrogram: true, signal: removal.signal });
      playing = player(file, result);
      root.append(playing.root);
      conclude(outcome, verdict(result, title(TITLES[result.decision]), "check", ...eachSpeaker(result)));
    } catch (error) {
      if (!removal.signal.aborted) conclude(outcome, notice("error", title("Not checked"), error.message));
    }
  }

  return { root, check };
}

export function checkPage() {
  const cards = element("div", { className: "stack" });

  async function checkAll(files) {
    const added = files.map(fileCard);
    cards.prepend(...added.map(({ root }) => root));
    reveal(added[0].root);
    for (const { check } of added) await check();
  }

  const title = heading("Check recordings", "Is the speech genuine, and if not, where?");
  return { root: element("section", { className: "stack" }, title, fileDrop("Choose recordings", checkAll), cards) };
}
