// Asks every second how the server is, whichever view is shown, and tells those who listen.

import { get, pause } from "./api.js";

const PERIOD_MILLIS = 1000;
/** A server that takes longer than this counts as not answering, while the request goes on. */
const SILENCE_MILLIS = 3000;

export const pulse = {
  /** The last answer, and when it came. */
  latest: null,
  answeredAt: null,
  /** Why the last answer is not the present, if it is not. */
  error: null,
  /** Goes up whenever the server is back, so that views know to look again. */
  comebacks: 0,
};

const beats = new EventTarget();

/** Calls `listener` at once and about every second, also while no answer comes. */
export function onPulse(signal, listener) {
  beats.addEventListener("beat", listener, { signal });
  listener();
}

function note(changes) {
  Object.assign(pulse, changes);
  beats.dispatchEvent(new Event("beat"));
}

async function beat() {
  const began = Date.now();
  const watchdog = setInterval(() => {
    if (pulse.error || Date.now() - began >= SILENCE_MILLIS) note({ error: { status: 0 } });
  }, PERIOD_MILLIS);
  try {
    const latest = await get("pulse", {});
    const earlier = pulse.latest ?? latest;
    const hasRestarted = latest.info?.run_id !== earlier.info?.run_id;
    const isBack = pulse.error != null || hasRestarted || (earlier.not_ready && !latest.not_ready);
    const comebacks = pulse.comebacks + (isBack ? 1 : 0);
    note({ latest, answeredAt: Date.now(), error: null, comebacks });
  } catch (error) {
    note({ error });
  } finally {
    clearInterval(watchdog);
  }
}

/** It ends when the login is refused, as trying on would only fill ACL LOG. */
export async function keepPulse() {
  while (pulse.error?.status !== 401) {
    if (!document.hidden) await beat();
    await pause(PERIOD_MILLIS);
  }
}
