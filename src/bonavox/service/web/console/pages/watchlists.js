// List, add and remove the voices on watchlists.

import { element, fill } from "../../shared/dom.js";
import { address } from "../address.js";
import { api, path } from "../api.js";
import { ask, conclude, reveal, toast } from "../feedback.js";
import { channelChoice, fileDrop } from "../files.js";
import { count, minute } from "../format.js";
import { PAGE, pagedTable } from "../table.js";
import { verdict } from "../verdict.js";
import { button, field, form, heading, hint, linkButton, nameInput, named, notice, searchInput } from "../widgets.js";

const key = ({ watchlist, name }) => JSON.stringify([watchlist, name]);
const routeOf = ({ watchlist, name }) => path`watchlists/${watchlist}/voices/${name}`;

// `known()` gives the voices that are watched now.
function addingCard(known, onAdded) {
  const list = nameInput({ list: "watchlists", oninput: warn }), name = nameInput({ oninput: warn });
  const channel = channelChoice();
  const [warning, outcomes] = [element("div", { role: "alert" }), element("div", { className: "stack uploads", "aria-live": "polite" })];
  const typed = () => ({ watchlist: list.value.trim().normalize(), name: name.value.trim().normalize() });

  function warn() {
    const taken = known().some((voice) => key(voice) === key(typed()));
    fill(warning, taken && notice("retry", "This watchlist has a voice of that name", "Recordings are blended into it. For another person, choose another name."));
  }

  async function addAll(files) {
    const voice = typed(), side = channel.value();
    const title = (text, file) => [`${text} `, named(voice.name), " on ", named(voice.watchlist), ": ", named(file.name)];
    const places = files.map((file) => element("div", {}, notice("busy", title("Adding to", file))));
    outcomes.prepend(...places);
    reveal(places[0]);
    for (const [index, body] of files.entries()) {
      try {
        const result = await api("POST", routeOf(voice), { body, channel: side });
        conclude(places[index], verdict(result, title(result.decision === "accept" ? "Added to" : "Not added to", body), "file"));
      } catch (error) {
        conclude(places[index], notice("error", title("Not added to", body), error.message));
      }
    }
    onAdded();
  }

  const root = form(
    "card stack",
    () => {},
    element("div", {}, element("h2", {}, "Add a voice"), hint("Use recordings in which only that person speaks. They may be synthetic.")),
    element("div", { className: "inline" }, field("Watchlist", list), field("Name for the voice", name)),
    warning,
    element("div", { className: "inline" }, fileDrop("Choose recordings", addAll, () => root.reportValidity()), channel.root),
    outcomes,
  );
  return root;
}

export function watchlistsPage() {
  let voices = [];
  const input = searchInput("Search the voices and lists", () => table.start(source));
  const [lists, total] = [element("datalist", { id: "watchlists" }), hint()];
  const columns = [
    { title: "Voice", className: "name lead", cell: ({ name }) => named(name) },
    { title: "Watchlist", cell: ({ watchlist }) => named(watchlist) },
    { title: "Last added to", className: "time", cell: (voice) => minute(voice.added_at) },
    { title: "", className: "actions", cell: removeButton },
  ];
  const table = pagedTable({ columns, key, empty: () => (voices.length > 0 ? "No voice fits." : "No voice is watched yet.") });

  function know(watched) {
    voices = watched;
    const names = [...new Set(voices.map(({ watchlist }) => watchlist))];
    const some = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
    fill(lists, names.map((value) => element("option", { value })));
    total.textContent = `${some(voices.length, "voice")} on ${some(names.length, "watchlist")}`;
  }

  // The service sends all voices at once, and the pages are cut here.
  async function source(last, signal) {
    if (!last) know(await api("GET", "watchlists", { signal }));
    const text = input.value.trim().normalize().toLowerCase();
    const fits = ({ watchlist, name }) => `${watchlist}\n${name}`.toLowerCase().includes(text);
    const start = last ? voices.findIndex((voice) => key(voice) === key(last)) + 1 : 0;
    return voices.slice(start).filter(fits).slice(0, PAGE);
  }

  function removeButton(voice) {
    const what = () => [named(voice.name), " from ", named(voice.watchlist)];
    async function remove() {
      const content = element("p", {}, "The voiceprint is erased, and this voice is no longer flagged.");
      const work = () => api("DELETE", routeOf(voice));
      if (!(await ask({ title: ["Remove ", ...what(), "?"], content, confirm: "Remove", danger: true, work }))) return;
      toast(notice("accept", ["Removed ", ...what()]));
      table.refresh();
    }
    return button("Remove", remove, { "aria-label": `Remove ${voice.name} from ${voice.watchlist}` });
  }

  const lead = "Every caller, and every attempt to verify or enroll, is compared with these voices.";
  const title = heading("Watchlists", lead, linkButton(address("log", { outcome: "flagged" }), "See the matches"));
  const adding = addingCard(() => voices, () => table.refresh());
  const tools = element("div", { className: "tools" }, input, total);
  table.start(source);
  return { root: element("section", { className: "stack" }, title, adding, tools, table.root, lists), show: () => table.refresh() };
}
