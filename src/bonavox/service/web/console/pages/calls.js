// The calls that are live or have just ended, as they stand each second.

import { arrange, element, fill } from "../../shared/dom.js";
import { api, may } from "../api.js";
import { callCard, isFlagged, isOpen } from "../calls/card.js";
import { polling } from "../calls/polling.js";
import { heading, hint, notice, searchInput, tabs } from "../widgets.js";

const MOST_OPEN = 1000;
const MOST_RECENT = 200;
const GROUPS = {
  all: { title: "All", holds: () => true },
  live: { title: "Live", holds: isOpen },
  flagged: { title: "Flagged", holds: isFlagged },
  ended: { title: "Ended", holds: (call) => !isOpen(call) },
};

export function callsPage() {
  const input = searchInput("Search by call or name", draw);
  const groups = tabs("Calls", Object.entries(GROUPS).map(([name, { title }]) => [name, title]), choose);
  const [grid, problem] = [element("div", { className: "calls" }), element("div", { role: "alert" })];
  const empty = element("div", { className: "card empty", hidden: true });
  const allowed = ["claim", may("enroll") && "enroll", may("manage") && "watch"].filter(Boolean);
  const poll = polling(refresh, onFailure);
  let calls = [], cards = new Map(), group;

  function choose(name) {
    group = GROUPS[name];
    groups.press(name);
    draw();
  }

  async function refresh(signal) {
    // A long call must stay, however many short ones have come since.
    const open = await api("GET", "calls", { live: true, limit: MOST_OPEN, signal });
    const recent = await api("GET", "calls", { limit: MOST_RECENT, signal });
    calls = [...new Map([...open, ...recent].map((call) => [call.id, call])).values()];
    calls.sort((one, other) => other.started_at - one.started_at);
    cards = new Map(calls.map(({ id }) => [id, cards.get(id) ?? callCard({ send: api, allowed, onChange: poll.now })]));
    for (const call of calls) cards.get(call.id).update(call);
    fill(problem);
    draw();
  }

  function onFailure(error) {
    for (const card of cards.values()) card.doubt("");
    empty.hidden = true;
    if (!problem.textContent.includes(error.message)) fill(problem, notice("error", "The calls cannot be followed", error.message));
  }

  function draw() {
    const text = input.value.trim().normalize().toLowerCase();
    const found = calls.filter(({ id, speaker }) => `${id}\n${speaker ?? ""}`.toLowerCase().includes(text));
    const shown = found.filter(group.holds);
    groups.count((name) => found.filter(GROUPS[name].holds).length);
    arrange(grid, shown.map(({ id }) => cards.get(id).root));
    empty.hidden = shown.length > 0;
    fill(empty, hint(calls.length > 0 ? "No call fits." : "No calls now. Each appears here as soon as a telephone system sends it."));
  }

  const lead = may("scores")
    ? "Every caller is screened for synthetic speech and against the watchlists."
    : "This key lacks the scope scores, so synthetic and watched voices are not shown as such.";
  const tools = element("div", { className: "tools" }, input, groups.root);
  choose("all");
  empty.hidden = true;
  return {
    root: element("section", { className: "stack" }, heading("Calls", lead), tools, problem, empty, grid),
    show: poll.now,
    hide() {
      poll.stop();
      for (const card of cards.values()) card.doubt("");
    },
  };
}
