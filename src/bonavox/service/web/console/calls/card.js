// One call: its state, why, and what an agent can do.

import { arrange, element, fill } from "../../shared/dom.js";
import { explain } from "../advice.js";
import { clock, timeOfDay } from "../format.js";
import { icon } from "../icons.js";
import { soundsLike } from "../verdict.js";
import { button, hint, named, row } from "../widgets.js";
import { claim, enroll, watch } from "./actions.js";

const STATES = {
  listening: { title: "Listening", tone: "neutral", picture: "check" },
  verified: { title: "Verified", tone: "accept", picture: "verify" },
  not_verified: { title: "Not verified", tone: "retry", picture: "reject" },
  likely_synthetic: { title: "Likely synthetic", tone: "reject", picture: "error" },
  on_watchlist: { title: "On a watchlist", tone: "reject", picture: "watchlists" },
};
const UNKNOWN = { title: "State unknown", tone: "neutral", picture: "retry" };
const PHASES = { announced: "No audio yet", live: "Live", ended: "Ended", lost: "Lost" };

export const isOpen = ({ phase }) => phase === "announced" || phase === "live";
export const isFlagged = ({ state }) => STATES[state].tone === "reject";

const ACTIONS = {
  claim: { title: "Claim", run: claim, possible: isOpen },
  enroll: { title: "Enroll", run: enroll, possible: (call) => call.can_enroll },
  watch: { title: "Watch", run: watch, possible: (call) => call.can_watch },
};

function why(call) {
  const { phase, speaker, result, genuineness } = call;
  const reasons = genuineness?.decision === "reject" ? [...genuineness.reasons] : [];
  // A flag outranks the claim, and must not stand beside word that all is well.
  if (result && (result.decision === "reject" || !isFlagged(call))) reasons.push(...result.reasons);
  if (phase === "lost") reasons.push("call_lost");
  if (call.state === "listening") reasons.push(...(call.hindrances ?? []));
  if (reasons.length > 0) return explain(reasons, "call");
  if (isFlagged(call)) return "Be wary, whoever the caller says they are.";
  if (!isOpen(call)) return speaker ? "The call ended before a decision." : "No name was claimed.";
  if (phase === "announced") return "The call's audio has not arrived yet.";
  return speaker ? "More speech is needed. Keep the caller talking." : "No name is claimed yet.";
}

function summary(call) {
  const { title, picture } = STATES[call.state];
  const justEnrolled = call.enrolled_as && !isFlagged(call) && [null, call.enrolled_as].includes(call.speaker);
  const as = call.state === "verified" ? "as " : isOpen(call) ? "Claims to be " : "Claimed to be ";
  return [
    element("div", { className: "state" }, icon(picture), element("div", {}, element("h2", {}, title), call.speaker && element("p", {}, as, named(call.speaker)))),
    ...call.watchlist_hits.map(soundsLike),
    !justEnrolled && element("p", {}, why(call)),
    call.enrolled_as && element("p", {}, "Enrolled as ", named(call.enrolled_as), justEnrolled ? ". Later calls can be verified." : "."),
  ];
}

// `allowed` names the actions to offer. `send` makes their requests, and `onChange` follows each.
export function callCard({ send, allowed, onChange }) {
  const [state, identity, phase, actions] = [element("div", { className: "summary" }), hint(), hint(), row()];
  const root = element("article", {}, element("div", { className: "meta" }, identity, phase), state, actions);
  let call, shown;
  const buttons = allowed.map((name) => {
    const { title, run, possible } = ACTIONS[name];
    return { possible, node: button(title, () => run(send, call).then(onChange)) };
  });

  // Only a change is drawn, so that a screen reader does not repeat the state each second.
  function showState(tone, content) {
    const text = element("div", {}, content).textContent;
    if (text !== shown) fill(state, content);
    shown = text;
    root.className = `card call ${tone}`;
  }

  return {
    root,
    state,
    update(status) {
      if (!call) fill(identity, named(status.id), " · ", named(status.source), ` · ${timeOfDay(status.started_at)}`);
      call = status;
      root.setAttribute("aria-label", `Call ${call.id}`);
      root.dataset.phase = call.phase;
      phase.textContent = PHASES[call.phase] + (call.phase === "announced" ? "" : ` · ${clock(call.seconds)}`);
      showState(STATES[call.state].tone, summary(call));
      arrange(actions, buttons.filter(({ possible }) => possible(call)).map(({ node }) => node));
    },
    // For as long as the service does not say how the call stands.
    doubt(cause) {
      const title = element("div", { className: "state" }, icon(UNKNOWN.picture), element("h2", {}, UNKNOWN.title));
      // A flag stays for the rest of a call, so that much is still known.
      if (!isFlagged(call)) showState(UNKNOWN.tone, [title, element("p", {}, "Treat the caller as not verified. ", cause)]);
      delete root.dataset.phase;
      fill(phase);
      fill(actions);
    },
  };
}
