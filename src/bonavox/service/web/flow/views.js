// Show one view at a time: a task, or a message. Text only ever goes in as text.

import { element } from "../shared/dom.js";

export const byId = (id) => document.getElementById(id);

const status = document.querySelector("[role=status]");

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `${new URL("icons.svg", import.meta.url)}#${name}`);
  svg.append(use);
  return svg;
}

// A frame must not pull the focus out of the app.
function focus(control) {
  if (parent === window || document.hasFocus()) control.focus();
}

// Show the view with this id, or with none the message.
export function showView(id) {
  for (const view of document.querySelectorAll("#consent, #task")) view.hidden = view.id !== id;
  // The live region stays in the page, or screen readers would miss its next message.
  status.replaceChildren();
  byId("onward").hidden = true;
  if (id) focus(byId(id).querySelector("input, button"));
}

// `tone` names an icon. With `label` and `action`, a button leads on.
export function tell({ tone, title, text = "" }, label, action) {
  showView();
  const badge = element("span", { className: `badge ${tone}` }, icon(tone));
  status.append(badge, element("h2", {}, title), element("p", {}, text));
  Object.assign(byId("onward"), { hidden: !action, textContent: label, onclick: action });
  if (action) focus(byId("onward"));
}

// Writes only a change, since a screen reader says each one.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}
