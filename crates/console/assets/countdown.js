// TTLs that count down.

import { h, lifetime } from "./dom.js";

/** It does not say "expired", as the TTL may have been extended since it was read. */
const left = (deadline) => (deadline > Date.now() ? lifetime(deadline - Date.now()) : "0s");

/** `deadline` is by the browser's clock, so that it need not agree with the server's. */
export const countdown = (deadline) =>
  h("span.countdown", { "data-deadline": deadline }, left(deadline));

setInterval(() => {
  for (const node of document.querySelectorAll(".countdown")) {
    const text = left(Number(node.dataset.deadline));
    if (node.firstChild.data !== text) node.firstChild.data = text;
  }
}, 250);
