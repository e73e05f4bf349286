// One call, for a frame in an agent's desktop. The address ends in #call=ID&token=TOKEN.

import { fill } from "../../shared/dom.js";
import { request } from "../../shared/request.js";
import { path } from "../api.js";
import { notice } from "../widgets.js";
import { callCard } from "./card.js";
import { polling } from "./polling.js";

const main = document.querySelector("main");
const { call: id, token } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const send = (...rest) => request(token, ...rest);
const poll = polling(refresh, onFailure);
let card;

async function refresh(signal) {
  const { allow } = card ? {} : await send("GET", path`calls/${id}/token`, { signal });
  const call = await send("GET", path`calls/${id}`, { signal });
  if (!card) {
    card = callCard({ send, allowed: allow, onChange: poll.now });
    card.state.setAttribute("role", "status");
    fill(main, card.root);
  }
  card.update(call);
}

function onFailure(error) {
  if (error.status === 401 || error.status === 404) {
    poll.stop();
    card = null;
    fill(main, notice("neutral", "This call is not shown any more", "It ended a while ago, or this panel's token is not valid for it."));
  } else if (card) {
    card.doubt(error.message);
  } else {
    fill(main, notice("error", "This call cannot be shown yet", error.message));
  }
}

// A desktop turns the frame to its next call by changing the address.
addEventListener("hashchange", () => location.reload());
if (id && token) poll.now();
else fill(main, notice("neutral", "No call", "This panel's address must end in #call=ID&token=TOKEN."));
