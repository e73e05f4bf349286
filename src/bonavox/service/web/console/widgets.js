// The small parts that every page is made of.

import { element } from "../shared/dom.js";
import { icon } from "./icons.js";

const MAX_NAME_CHARACTERS = 256;

// A name or file name. It is set apart, so that its writing direction cannot reorder the sentence.
export const named = (name) => element("bdi", {}, name);
export const hint = (...content) => element("p", { className: "hint" }, ...content);
export const row = (...content) => element("div", { className: "row" }, ...content);
export const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);
export const field = (title, control) => element("label", { className: "field" }, element("span", {}, title), control);
export const linkButton = (href, ...content) => element("a", { className: "button quiet", href }, ...content);

export function button(content, onclick, properties = {}) {
  return element("button", { type: "button", className: "quiet", onclick, ...properties }, content);
}

export function iconButton(name, title, onclick) {
  return button(icon(name), onclick, { className: "bare", "aria-label": title, title });
}

export function nameInput(properties = {}) {
  return element("input", {
    required: true,
    pattern: ".*\\S.*",
    maxLength: MAX_NAME_CHARACTERS,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    dir: "auto",
    ...properties,
  });
}

// Calls `onSearch` once the typing pauses.
export function searchInput(title, onSearch) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onSearch, 200);
  };
  return nameInput({ type: "search", required: false, pattern: null, placeholder: title, "aria-label": title, oninput });
}

// `choices` are pairs of a value and its title.
export function select(choices, properties = {}) {
  return element("select", properties, choices.map(([value, title]) => element("option", { value }, title)));
}

export function consentTick(who) {
  const input = element("input", { type: "checkbox", required: true });
  const text = element("span", {}, who, " agrees that a voiceprint of theirs is made and stored.");
  return { root: element("label", { className: "tick" }, input, text), input };
}

// A row of filters, of which one is pressed. `choices` are pairs of a value and its title.
export function tabs(title, choices, onChoice) {
  const made = choices.map(([value, text]) => {
    const number = element("span", {});
    return { value, number, node: button([text, number], () => onChoice(value), { className: "" }) };
  });
  return {
    root: element("div", { className: "tabs", role: "group", "aria-label": title }, made.map(({ node }) => node)),
    press: (chosen) => made.forEach(({ value, node }) => node.setAttribute("aria-pressed", value === chosen)),
    count: (countOf) => made.forEach(({ value, number }) => (number.textContent = countOf(value)?.toLocaleString() ?? "")),
  };
}

export function form(className, onSubmit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return element("form", { className, onsubmit }, ...content);
}

export function heading(title, lead, ...actions) {
  const text = element("div", {}, element("h1", { tabIndex: -1 }, title), lead && hint(lead));
  return element("div", { className: "heading" }, text, row(...actions));
}

// `tone` is accept, reject, retry, error, neutral or busy.
export function notice(tone, title, ...lines) {
  const body = lines.filter(Boolean).map((line) => (line instanceof Node ? line : element("p", {}, line)));
  const text = element("div", {}, element("strong", {}, title), body);
  return element("div", { className: `notice ${tone}` }, icon(tone), text);
}

// `pairs` are a title and its value. Those without a value are left out.
export function facts(pairs) {
  const item = ([title, value]) => element("div", {}, element("dt", {}, title), element("dd", {}, value));
  return element("dl", { className: "facts" }, pairs.filter(([, value]) => value).map(item));
}
