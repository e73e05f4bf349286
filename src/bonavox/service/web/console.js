// Sign in with an API key, and show the sections that its scopes allow.

import { api } from "./api.js";
import { setUpCheck } from "./checking.js";
import { setUpLog, setUpSpeakers } from "./managing.js";
import { report } from "./show.js";
import { setUpChallenge, setUpEnrollment } from "./speaking.js";

const pageOf = (name) => document.getElementById(`${name}-page`);
const [nav, signOut] = ["nav", "#sign-out"].map((name) => document.querySelector(name));
const links = [...nav.children];
const reloads = { speakers: setUpSpeakers(pageOf("speakers")), log: setUpLog(pageOf("log")) };
let scopes = [];

function show() {
  for (const link of links) link.hidden = !scopes.includes(link.dataset.scope);
  const allowed = links.filter((link) => !link.hidden);
  const current = allowed.find((link) => link.hash === location.hash) ?? allowed[0];
  const name = current?.hash.slice(1) ?? "key";
  nav.hidden = signOut.hidden = !current;
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const page of document.querySelectorAll("section")) page.hidden = page !== pageOf(name);
  pageOf(name).querySelector("h2").focus();
  if (reloads[name]) report(pageOf(name), reloads[name]);
}

function signIn() {
  return report(pageOf("key"), async () => {
    ({ scopes } = await api("GET", "key"));
    if (!links.some((link) => scopes.includes(link.dataset.scope))) {
      throw new Error("This key has none of the scopes enroll, verify, check and manage.");
    }
  });
}

setUpEnrollment(pageOf("enroll"));
setUpChallenge(pageOf("verify"));
setUpCheck(pageOf("check"));
pageOf("key").addEventListener("submit", async (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", event.target.key.value.trim());
  event.target.reset();
  await signIn();
  show();
});
signOut.addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
addEventListener("hashchange", show);
if (sessionStorage.getItem("key")) await signIn();
show();
