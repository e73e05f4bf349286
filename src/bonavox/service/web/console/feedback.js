// Ask before an action, and bring its result or error into view.

import { element, fill } from "../shared/dom.js";
import { button, form, iconButton, notice, row } from "./widgets.js";

const TOAST_MILLISECONDS = 6000;
const MOST_TOASTS = 3;
const toasts = element("div", { className: "toasts", role: "status", "aria-atomic": "false" });
document.body.append(toasts);

// Floats over the page, so that nothing moves. Only good news goes away by itself.
export function toast(shown) {
  shown.append(iconButton("close", "Dismiss", () => shown.remove()));
  toasts.append(shown);
  if (toasts.childElementCount > MOST_TOASTS) toasts.firstElementChild.remove();
  if (shown.matches(".accept")) setTimeout(() => shown.remove(), TOAST_MILLISECONDS);
}

export function reveal(node) {
  node.scrollIntoView({ block: "nearest" });
}

function onScreen(node) {
  const { top, bottom, width } = node.getBoundingClientRect();
  return width > 0 && top < innerHeight && bottom > 0;
}

// Puts a notice in its place, and brings that into view. If the operator has moved on, or is typing
// or recording, the page stays still and a toast repeats the title. If the place is gone, the
// toast is the whole notice.
export function conclude(place, shown) {
  if (!place.isConnected) return toast(shown);
  const occupied = document.activeElement.matches("input:not([type]), .record.danger");
  const near = onScreen(place.closest(".card") ?? place);
  fill(place, shown);
  if (near && !occupied) reveal(place);
  if (onScreen(shown.querySelector("strong"))) return;
  toast(notice(shown.classList[1], [...shown.querySelector("strong").cloneNode(true).childNodes]));
}

// A button that does `work` once at a time. An error becomes a toast, under the title `failed`.
export function actionButton(content, failed, work, properties) {
  const made = button(content, async () => {
    if (made.getAttribute("aria-disabled") === "true") return;
    // Not `disabled`, which would drop the keyboard's focus.
    made.setAttribute("aria-disabled", "true");
    try {
      await work();
    } catch (error) {
      toast(notice("error", failed, error.message));
    }
    made.removeAttribute("aria-disabled");
  }, properties);
  return made;
}

// Shows a dialog, and does `work` if the operator confirms. An error stays in the dialog.
// Resolves to whether the work was done.
export function ask({ title, content, confirm, danger = false, work }) {
  const problem = element("div", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close(), { autofocus: danger });
  const submit = element("button", { className: danger ? "danger" : "" }, confirm);
  const fields = element("fieldset", { className: "stack" }, element("h2", { id: "question" }, title), content, problem, row(cancel, submit));
  const dialog = element("dialog", { "aria-labelledby": "question" }, form("", run, fields));
  let working = Promise.resolve(false);

  function run() {
    fields.disabled = true;
    working = (async () => {
      try {
        await work();
        dialog.close();
        return true;
      } catch (error) {
        const shown = notice("error", "That did not work", error.message);
        if (dialog.open) fill(problem, shown);
        else toast(shown);
        fields.disabled = false;
        submit.focus();
        return false;
      }
    })();
  }

  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(working);
    };
  });
}
