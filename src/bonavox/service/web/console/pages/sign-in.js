// Ask for an API key.

import { element, fill } from "../../shared/dom.js";
import { signIn, storedKey } from "../api.js";
import { field, form, heading, hint, notice } from "../widgets.js";

// Resolves to the key's name once one works: that which the tab remembers, or one that is typed.
export function waitForSignIn(main) {
  const input = element("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const problem = element("div", { role: "alert" });
  return new Promise((resolve) => {
    const card = form(
      "card stack sign-in",
      () => attempt(input.value.trim()),
      heading("Sign in", "Use your API key. The service printed one when it first started."),
      field("API key", input),
      problem,
      element("button", {}, "Sign in"),
      hint("This tab forgets the key when you close it."),
    );

    function ask() {
      if (!card.isConnected) fill(main, card);
      input.focus();
      input.select();
    }

    async function attempt(secret) {
      try {
        resolve(await signIn(secret));
      } catch (error) {
        fill(problem, notice("error", "Not signed in", error.message));
        ask();
      }
    }

    if (storedKey()) attempt(storedKey());
    else ask();
  });
}
