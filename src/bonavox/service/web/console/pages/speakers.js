// Search the speakers, filter them by state, and list the names that opted out.

import { element, fill } from "../../shared/dom.js";
import { address, rewriteAddress } from "../address.js";
import { api, path, superseding } from "../api.js";
import { speakerLink } from "../entries.js";
import { actionButton, ask, toast } from "../feedback.js";
import { minute } from "../format.js";
import { lastAccepted, optOut, speechOf, stateBadge, unlockButton } from "../people.js";
import { PAGE, pagedTable } from "../table.js";
import { badge, button, field, form, heading, hint, nameInput, named, notice, searchInput, tabs } from "../widgets.js";

const STATES = { "": "All", enrolled: "Enrolled", incomplete: "Incomplete", locked: "Locked", opted_out: "Opted out" };

function speakerTable(empty, onChange) {
  const unlock = (name) => unlockButton(name, (speaker) => {
    table.update(speaker);
    onChange();
  });
  const columns = [
    { title: "Name", className: "name lead", cell: ({ name }) => speakerLink(name) },
    { title: "State", className: "corner", cell: stateBadge },
    { title: "Speech", cell: speechOf },
    { title: "Last accepted", className: "time", cell: lastAccepted },
    { title: "", className: "actions", cell: ({ name, locked }) => locked && unlock(name) },
  ];
  const table = pagedTable({ columns, key: ({ name }) => name, empty });
  return table;
}

function optOutTable(empty, onChange) {
  const optIn = (person) => actionButton("Opt in", ["Not opted in: ", named(person.name)], async () => {
    await api("DELETE", path`speakers/${person.name}/opt-out`);
    toast(notice("accept", ["Opted in ", named(person.name)], "They can be enrolled again."));
    table.update({ ...person, optedIn: true });
    onChange();
  }, { "aria-label": `Opt in ${person.name}` });
  const columns = [
    { title: "Name", className: "name lead", cell: ({ name }) => named(name) },
    { title: "Opted out", className: "time", cell: (person) => minute(person.opted_out_at) },
    { title: "", className: "actions", cell: (person) => (person.optedIn ? badge("accept", "Opted in") : optIn(person)) },
  ];
  const table = pagedTable({ columns, key: ({ name }) => name, empty });
  return table;
}

export function speakersPage() {
  const input = searchInput("Search by name", search);
  const empty = () => (filters.search || filters.state ? "No name fits." : "Nobody is enrolled yet.");
  const [speakers, optOuts] = [speakerTable, optOutTable].map((make) => make(empty, showCounts));
  const states = tabs("State", Object.entries(STATES), (state) => filter({ search: input.value.trim(), state }));
  const exact = element("div", {});
  const nextCounts = superseding(), nextExact = superseding();
  let filters;

  const table = () => (filters.state === "opted_out" ? optOuts : speakers);

  function search() {
    filter({ ...filters, search: input.value.trim() });
  }

  function filter(wanted) {
    filters = wanted;
    rewriteAddress("speakers", filters);
    states.press(filters.state);
    for (const each of [speakers, optOuts]) each.root.hidden = each !== table();
    const query = (last, signal) => ({ search: wanted.search, after: last?.name, limit: PAGE, signal });
    table().start(table() === optOuts
      ? (...page) => api("GET", "opt-outs", query(...page))
      : async (...page) => (await api("GET", "speakers", { ...query(...page), state: wanted.state })).speakers);
    showCounts();
  }

  async function showCounts() {
    const signal = nextCounts(), { search: text } = filters;
    // The table says so if the service fails.
    const counts = await api("GET", "speaker-counts", { search: text, signal }).catch(() => null);
    if (signal.aborted) return;
    const all = counts && counts.enrolled + counts.incomplete + counts.locked;
    states.count((state) => counts?.[state] ?? all);
    showExact(all > PAGE && text);
  }

  // Eve must not be lost among a thousand Steves.
  async function showExact(name) {
    const signal = nextExact();
    fill(exact);
    try {
      if (name) fill(exact, hint("Exactly this name: ", speakerLink((await api("GET", path`speakers/${name}`, { signal })).name)));
    } catch {
      // Nobody has it.
    }
  }

  async function askToOptOut() {
    const name = nameInput();
    const content = [element("p", {}, "The name cannot be enrolled until it opts in. If it is enrolled now, its voiceprint is erased for good."), field("Name", name)];
    if (await ask({ title: "Opt a name out", content, confirm: "Opt out", work: () => optOut(name.value.trim()) })) refresh();
  }

  function refresh() {
    table().refresh();
    showCounts();
  }

  const title = heading("Speakers", null, button("Opt a name out", askToOptOut));
  const tools = form("tools", search, input, states.root);
  return {
    root: element("section", { className: "stack" }, title, tools, exact, speakers.root, optOuts.root),
    show({ search: text = "", state = "" }) {
      const wanted = { search: text, state: Object.hasOwn(STATES, state) ? state : "" };
      if (filters && address("", wanted) === address("", filters)) return refresh();
      input.value = text;
      filter(wanted);
    },
  };
}
