// Sign in, and show the page that the address names, of those that the key's scopes allow.

import { element, fill } from "../shared/dom.js";
import { address, currentAddress, lastAddressOf, rememberAddress } from "./address.js";
import { may, signOut } from "./api.js";
import { icon } from "./icons.js";
import { callsPage } from "./pages/calls.js";
import { checkPage } from "./pages/check.js";
import { enrollPage } from "./pages/enroll.js";
import { logPage } from "./pages/log.js";
import { waitForSignIn } from "./pages/sign-in.js";
import { speakerPage } from "./pages/speaker.js";
import { speakersPage } from "./pages/speakers.js";
import { verifyPage } from "./pages/verify.js";
import { watchlistsPage } from "./pages/watchlists.js";
import { pauseAllBut } from "./player.js";
import { button, heading, named } from "./widgets.js";

// `make` returns the page's `root`, and maybe `show(query)` and `hide()` for each visit.
// A page is made once and then only hidden, so that work goes on and its place is kept.
const PAGES = [
  { name: "enroll", title: "Enroll", scopes: ["enroll"], make: enrollPage },
  { name: "verify", title: "Verify", scopes: ["verify"], make: verifyPage },
  { name: "check", title: "Check", scopes: ["check"], make: checkPage },
  { name: "calls", title: "Calls", scopes: ["verify", "passive"], make: callsPage },
  { name: "speakers", title: "Speakers", scopes: ["manage"], make: speakersPage },
  { name: "speaker", title: "Speaker", scopes: ["manage"], make: speakerPage, under: "speakers" },
  { name: "watchlists", title: "Watchlists", scopes: ["manage"], make: watchlistsPage },
  { name: "log", title: "Log", scopes: ["manage"], make: logPage },
];

const [main, nav, account] = ["main", "nav", ".account"].map((name) => document.querySelector(name));
const keyName = await waitForSignIn(main);
const allowed = PAGES.filter(({ scopes }) => may(...scopes));
const links = new Map(allowed.filter(({ under }) => !under).map(({ name, title }) => (
  [name, element("a", { href: address(name) }, icon(name), title)]
)));
let current;

function show() {
  const { page: name } = currentAddress();
  if (current) {
    current.scrolled = scrollY;
    current.made.hide?.();
  }
  current = allowed.find((page) => page.name === name) ?? allowed[0];
  if (current.name !== name) history.replaceState(null, "", address(current.name));
  if (!current.made) main.append((current.made = current.make()).root);
  for (const { made } of allowed) if (made) made.root.hidden = made !== current.made;
  for (const [section, link] of links) {
    // A section's link leads back to its filters. Once there, it clears them.
    link.href = section === current.name ? address(section) : lastAddressOf(section);
    link.setAttribute("aria-current", section === (current.under ?? current.name) && "page");
  }
  document.title = `${current.title} · Bonavox`;
  pauseAllBut(null);
  const returning = !current.under && lastAddressOf(current.name) === location.hash;
  scrollTo(0, (returning && current.scrolled) || 0);
  current.made.root.querySelector("h1").focus({ preventScroll: true });
  rememberAddress();
  current.made.show?.(currentAddress().query);
}

fill(account, element("span", { title: "The key that is signed in" }, named(keyName)), button("Sign out", signOut));
if (allowed.length === 0) {
  fill(main, heading("Nothing to show", "This key has none of the scopes enroll, verify, check and manage. Sign out, and use another."));
} else {
  history.scrollRestoration = "manual";
  fill(main);
  fill(nav, [...links.values()]);
  nav.hidden = false;
  addEventListener("hashchange", show);
  show();
}
