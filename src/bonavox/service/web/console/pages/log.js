// The audit log, with its filters.

import { element } from "../../shared/dom.js";
import { address, rewriteAddress } from "../address.js";
import { KNOWN_REASONS } from "../advice.js";
import { DECISIONS, entriesWith, entryTable } from "../entries.js";
import { label } from "../format.js";
import { button, field, form, heading, searchInput, select } from "../widgets.js";

const ACTIONS = [
  "verify", "identify", "enroll", "same_voice", "private_enroll", "private_nonce", "private_verify",
  "call", "call_start", "call_claim", "call_look", "call_screen", "call_alert",
  "unlock", "export", "delete", "expire", "opt_out", "opt_in", "watch", "unwatch",
  "create_key", "revoke_key", "rotate_key", "move_encoder",
];

const choices = (codes) => codes.toSorted().map((code) => [code, label(code)]);

// What the service takes for the filters as the page holds them.
function asQuery({ outcome, day, ...rest }) {
  const until = day && new Date(`${day}T23:59:59.999`) / 1000;
  return { ...rest, until, ...(outcome === "flagged" ? { flagged: true } : { decision: outcome }) };
}

export function logPage() {
  const anyOf = (pairs) => select([["", "Any"], ...pairs], { onchange: filter });
  const controls = {
    speaker: searchInput("Exact name", filter),
    call: searchInput("Exact id", filter),
    action: anyOf(choices(ACTIONS)),
    outcome: anyOf([...Object.entries(DECISIONS), ["flagged", "On a watchlist"]]),
    reason: anyOf(choices(KNOWN_REASONS)),
    day: element("input", { type: "date", max: "9999-12-31", onchange: filter }),
  };
  const titles = { speaker: "Speaker", call: "Call", action: "Action", outcome: "Outcome", reason: "Reason", day: "Up to" };
  const filters = () => Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value]));
  const filtered = () => Object.values(filters()).some(Boolean);
  const table = entryTable({ withSpeaker: true, empty: () => (filtered() ? "No entry fits." : "Nothing has happened yet.") });
  const clear = button("Clear filters", () => set({}));
  let shown;

  function filter() {
    shown = address("log", filters());
    rewriteAddress("log", filters());
    clear.hidden = !filtered();
    table.start(entriesWith(asQuery(filters())));
  }

  function set(query) {
    for (const [name, control] of Object.entries(controls)) control.value = query[name] ?? "";
    filter();
  }

  const lead = "A score above zero speaks for the claimed voice, or for genuine speech.";
  const title = heading("Audit log", lead, clear, button("Refresh", () => table.refresh()));
  const tools = form("filters", filter, Object.entries(controls).map(([name, control]) => field(titles[name], control)));
  return {
    root: element("section", { className: "stack" }, title, tools, table.root),
    show: (query) => (address("log", query) === shown ? table.refresh() : set(query)),
  };
}
