// Asking the server, and what to show when it refuses.

import { card, empty, h, show } from "./dom.js";

const refusal = (status, text) => Object.assign(new Error(text.trim()), { status });

async function request(route, parameters, signal) {
  const query = new URLSearchParams(parameters);
  const url = new URL(`api/${route}?${query}`, location.origin + location.pathname);
  const response = await fetch(url, { signal });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const get = async (...args) => (await request(...args)).json();

/** Yields server-sent events. Unlike EventSource, it tells why it fails and does not start over. */
export async function* listen(...args) {
  const reader = (await request(...args)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const message = JSON.parse(line.slice("data:".length));
      if (message.error) throw refusal(message.status, message.error);
      yield message;
    }
  }
}

export function failure(error) {
  if (!error.status) return empty("The server cannot be reached", "It may have stopped.");
  const titles = { 401: "Not logged in", 403: "Not permitted", 404: "Not found" };
  return empty(titles[error.status] ?? "The server cannot answer", error.message);
}

/** Fills `node` with what `draw` gives, or with why it has failed. */
export async function load(node, signal, draw, frame = (state) => card(null, state)) {
  try {
    const content = await draw();
    if (!signal?.aborted) show(node, content);
  } catch (error) {
    if (signal?.aborted) return;
    show(node, frame(failure(error)));
    return error;
  }
}

export const pause = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** Asking again would only fill ACL LOG. */
export const isFinal = (error) => error?.status === 401 || error?.status === 403;

/** A block that is loaded anew every two seconds, but not while its text is selected. */
export function polled(signal, draw) {
  const node = h("div.stack", {}, spinner());
  const isInUse = () => !getSelection().isCollapsed && node.contains(getSelection().anchorNode);
  (async () => {
    while (!signal.aborted) {
      if (!document.hidden && !isInUse() && isFinal(await load(node, signal, draw))) return;
      await pause(2000);
    }
  })();
  return node;
}

export const spinner = () => h("div.state.muted", { role: "status" }, "Loading…");

/** The parts of a value of INFO's such as `keys=1,expires=0`. */
export const parts = (value) => Object.fromEntries(value.split(",").map((part) => part.split("=")));

/** The fields of INFO whose names match, each as what the pattern captures and its parts. */
export const matching = (info, pattern) =>
  Object.entries(info).flatMap(([name, value]) => {
    const found = pattern.exec(name);
    return found ? [[found[1], parts(value)]] : [];
  });

export const address = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

export const heading = (title, ...controls) =>
  h("header.heading", {}, h("h1", {}, title), controls);

/** A form whose fields become the view's parameters. */
export function filters(view, ...fields) {
  const go = (event) => {
    event.preventDefault();
    const next = address(view, new FormData(form));
    if (next === location.hash) dispatchEvent(new Event("hashchange"));
    else location.hash = next;
  };
  const onchange = (event) => event.target.type !== "search" && go(event);
  const form = h("form.controls", { onsubmit: go, onchange }, fields);
  return form;
}

export const databaseField = (value) =>
  h(
    "label.muted",
    {},
    "Database",
    h("input", { type: "number", name: "db", min: 0, required: true, value }),
  );

export const searchField = (name, value, placeholder) =>
  h("input", {
    type: "search",
    name,
    value,
    placeholder,
    "aria-label": placeholder,
    spellcheck: "false",
  });

export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");
