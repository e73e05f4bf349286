// What the login and enrollment pages share: the token, its requests, its time limit and its end.

import { request } from "../shared/request.js";
import { reportDone } from "./host.js";
import { byId, tell } from "./views.js";

const SHORT_WAIT_SECONDS = 2;
const PATIENCE_SECONDS = 120;
const GO_BACK = "Go back to the app to carry on.";

// The history entry keeps the token through a reload, in this one tab or frame, out of the address.
if (location.hash) history.replaceState({ token: location.hash.slice(1) }, "", location.pathname + location.search);
addEventListener("hashchange", () => location.reload());

const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export class Flow {
  #path;
  #noun;
  #token = history.state?.token;
  #deadline = Infinity;
  #sending = false;
  #ended = false;

  // `path` is the flow's route, and `noun` is what the person calls it.
  constructor(path, noun) {
    [this.#path, this.#noun] = [path, noun];
    byId("cancel").onclick = () => this.giveUp({ tone: "over", title: "Cancelled", text: GO_BACK });
    // By the date, since timers stand still while a device sleeps.
    setInterval(() => {
      if (this.#ended || this.#sending || Date.now() < this.#deadline) return;
      this.finish({ tone: "time", title: "Time ran out", text: `This ${noun} has expired. ${GO_BACK}` });
    }, 250);
  }

  start(load) {
    if (history.state?.ending) this.finish(history.state.ending);
    else if (this.#token) load();
    else tell({ tone: "bad", title: "This link is not complete", text: `Start the ${this.#noun} again from the app.` });
  }

  // Ask for the next task, and hand it to `show`.
  load(method, route, show) {
    return this.#ask("One moment…", method, route, {}, (task) => {
      this.#deadline = Date.now() + 1000 * task.seconds_left;
      byId("speaker").textContent = task.speaker;
      show(task);
    });
  }

  // Send a recording, and hand its result to `show`. `onConflict` deals with a status of 409.
  send(options, show, onConflict) {
    return this.#ask("Checking your voice…", "POST", "", options, show, onConflict);
  }

  // Show the last message, also after a reload, and tell the app.
  finish(ending) {
    this.#ended = byId("cancel").hidden = true;
    history.replaceState({ ending }, "");
    tell(ending);
    reportDone();
  }

  async #ask(title, method, route, options, show, onConflict) {
    const again = () => this.#ask(title, method, route, options, show, onConflict);
    tell({ tone: "busy", title });
    // A recording that went out in time gets its answer.
    this.#sending = byId("cancel").hidden = Boolean(options.body);
    const signal = AbortSignal.timeout(1000 * PATIENCE_SECONDS);
    const answer = await request(this.#token, method, this.#path + route, { ...options, signal }).catch((error) => error);
    if (answer.status === 429 && answer.retryAfter && answer.retryAfter <= SHORT_WAIT_SECONDS) {
      await sleep(SHORT_WAIT_SECONDS);
      return this.#ended || again();
    }
    if (this.#ended) return;
    this.#sending = byId("cancel").hidden = false;
    if (!(answer instanceof Error)) show(answer);
    else if (answer.status === 409 && onConflict) onConflict();
    else this.#explain(answer, again);
  }

  #explain({ status, retryAfter }, again) {
    if (status === 401) {
      this.finish({ tone: "over", title: `This ${this.#noun} has ended`, text: `It was used, or it has expired. ${GO_BACK}` });
    } else if (status === 429) {
      const minutes = Math.ceil(retryAfter / 60);
      const text = `Wait ${minutes > 1 ? `${minutes} minutes` : "a minute"}, or cancel and choose another way.`;
      tell({ tone: "time", title: "Too many tries for now", text }, "Try again", again);
    } else if (status === 413 || status === 422) {
      const text = "It was too long, or could not be read. That did not cost you a try.";
      tell({ tone: "bad", title: "We could not use that recording", text }, "Start over", () => location.reload());
    } else {
      const text = "Check your connection, and try again in a moment.";
      tell({ tone: "bad", title: "The voice service is not answering", text }, "Try again", again);
    }
  }

  // End the flow at the service, with `ending` as its last message.
  async giveUp(ending) {
    this.#ended = byId("cancel").hidden = true;
    tell({ tone: "busy", title: "One moment…" });
    // If the service cannot be told, the flow expires by itself. The person may leave all the same.
    await request(this.#token, "POST", `${this.#path}/end`, { signal: AbortSignal.timeout(5000) }).catch(() => {});
    this.finish(ending);
  }
}
