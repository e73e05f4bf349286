// Choose recordings, and the channel to take from them.

import { element } from "../shared/dom.js";
import { icon } from "./icons.js";
import { field, select } from "./widgets.js";

// The input covers the whole area, so the browser itself takes the clicks and the drops.
// Files are handed over only while `ready()` holds, which may say why it does not.
export function fileDrop(title, onFiles, ready = () => true) {
  const input = element("input", {
    type: "file",
    multiple: true,
    "aria-label": title,
    onclick: (event) => ready() || event.preventDefault(),
    onchange() {
      const files = [...input.files];
      input.value = "";
      if (files.length > 0 && ready()) onFiles(files);
    },
  });
  const text = element("span", {}, element("strong", {}, title), element("span", { className: "hint" }, "or drop them here"));
  return element("div", { className: "drop" }, icon("upload"), text, input);
}

export function channelChoice() {
  const control = select([["", "All channels"], ["1", "Left channel only"], ["2", "Right channel only"]]);
  return { root: field("From stereo files, take", control), value: () => control.value };
}
