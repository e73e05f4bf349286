// A table of the audit log's entries.

import { element } from "../shared/dom.js";
import { address } from "./address.js";
import { api } from "./api.js";
import { label, moment, score, words } from "./format.js";
import { PAGE, pagedTable } from "./table.js";
import { soundsLike } from "./verdict.js";
import { badge, hint, named } from "./widgets.js";

export const DECISIONS = { accept: "Accepted", reject: "Rejected", retry: "Retry" };

export const speakerLink = (name) => element("a", { href: address("speaker", { name }) }, named(name));

function outcome(entry) {
  return [
    entry.decision && badge(entry.decision, DECISIONS[entry.decision]),
    entry.flagged && badge("reject", "On a watchlist"),
    entry.reasons.length > 0 && hint(label(entry.reasons.map(words).join(", "))),
    ...entry.watchlist_hits.map(soundsLike),
    entry.requested_action && hint("For ", named(entry.requested_action)),
  ];
}

function action(entry) {
  const call = entry.call_id && element("a", { href: address("log", { call: entry.call_id }) }, named(entry.call_id));
  return [label(entry.action), call && hint(call)];
}

export function entryTable({ withSpeaker, empty }) {
  const scoreOf = (name) => (entry) => entry[name] != null && score(entry[name]);
  const columns = [
    { title: "Time", className: "time lead", cell: (entry) => moment(entry.time) },
    { title: "Action", cell: action },
    withSpeaker && { title: "Speaker", cell: ({ speaker }) => speaker && speakerLink(speaker) },
    { title: "Outcome", className: "outcome", cell: outcome },
    { title: "Voice", className: "number", cell: scoreOf("speaker_score") },
    { title: "Genuine", className: "number", cell: scoreOf("bonafide_score") },
    { title: "Key", className: "soft", cell: ({ actor }) => actor && named(actor) },
  ];
  return pagedTable({ columns: columns.filter(Boolean), key: (entry) => entry.number, empty });
}

// The source of an entry table's pages.
export function entriesWith(filters) {
  return (last, signal) => api("GET", "audit", { ...filters, before: last?.number, limit: PAGE, signal });
}
