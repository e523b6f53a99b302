// A part of a view that keeps itself current, and keeps what it has while the server is away.

import { isPassing, pause } from "./api.js";
import { clock } from "./controls.js";
import { card, empty, h, show } from "./dom.js";
import { morph } from "./morph.js";
import { onPulse, pulse } from "./pulse.js";

const RETRY_MILLIS = 1000;
/** What is costly is asked for less often, so that it takes about a tenth of the time. */
const [REST_FACTOR, MAX_REST_MILLIS] = [10, 15_000];

const TITLES = {
  0: "The server cannot be reached",
  400: "This cannot be shown",
  401: "Not logged in",
  403: "Not permitted",
  404: "Not found",
};

export const failure = (error) =>
  empty(TITLES[error.status] ?? "The server cannot answer now", error.message);

export const spinner = () => h("div.state.muted", { role: "status" }, "Loading…");

/**
 * Shows what `draw` gives. It is called again when the server comes back, on the node's `refresh()`,
 * and after `period()` milliseconds if that gives any. `frame` wraps a failure.
 */
export function live(signal, draw, { period = () => 2000, frame = (it) => card(null, it) } = {}) {
  const [notice, body] = [h("p.note", { "data-state": "warn" }), h("div.stack", {}, spinner())];
  let [shownAt, comebacks, isDue, wake] = [null, pulse.comebacks, false, () => {}];

  /** Returns how long to wait for the next time, if there is to be one. */
  async function attempt() {
    const began = Date.now();
    try {
      morph(body, await draw());
      shownAt = Date.now();
      body.classList.remove("stale");
      show(notice);
    } catch (error) {
      if (signal.aborted) return null;
      // One without a status is a fault of the page's own.
      if (error.status == null) throw error;
      const keeps = isPassing(error) && shownAt != null;
      body.classList.toggle("stale", keeps);
      // If no answer has come at all, the banner says so.
      show(notice, keeps && error.status > 0 && `${error.message} This is from ${clock(shownAt)}.`);
      if (!keeps) {
        shownAt = null;
        morph(body, frame(failure(error)));
      }
      if (isPassing(error)) return RETRY_MILLIS;
      // Asking again would only fill ACL LOG.
      if (error.status === 401 || error.status === 403) return null;
    }
    const rest = Math.min((Date.now() - began) * REST_FACTOR, MAX_REST_MILLIS);
    return period() && Math.max(period(), rest);
  }

  function refresh() {
    isDue = true;
    wake();
  }

  async function run() {
    while (!signal.aborted) {
      isDue = false;
      const millis = await attempt();
      if (isDue) continue;
      await new Promise((resolve) => {
        wake = resolve;
        if (millis) setTimeout(resolve, millis);
      });
      while (document.hidden && !signal.aborted) await pause(RETRY_MILLIS);
    }
  }

  onPulse(signal, () => {
    if (comebacks !== pulse.comebacks) refresh();
    comebacks = pulse.comebacks;
  });
  run();
  return Object.assign(h("div.stack", {}, notice, body), { refresh });
}

/** Shows what `draw` makes of each pulse. */
export function pulsing(signal, draw) {
  const node = h("div.stack");
  onPulse(signal, () => morph(node, draw(pulse.latest)));
  return node;
}

/** In place of a part that the pulse lacks. `command` is the one that gives it. */
export function unavailable(command) {
  const name = command.toUpperCase().replace("|", " ");
  const error = pulse.latest.rights.includes(command)
    ? { status: 503, message: `It refuses ${name}.` }
    : { status: 403, message: `This view needs ${name}.` };
  return card(null, failure(error));
}
