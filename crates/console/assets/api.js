// Asking the server. An error has the status of the answer, or 0 if none has come.

/** The server itself gives up on a command after ten seconds. */
const PATIENCE_MILLIS = 15_000;
/** It sends something on a stream every fifteen seconds, so one that is silent for longer is dead. */
const STREAM_PATIENCE_MILLIS = 40_000;

const refusal = (status, text) => Object.assign(new Error(text.trim()), { status });
const silence = () =>
  refusal(0, "It may have stopped. This view goes on by itself once it is back.");

/** Asking again may help. */
export const isPassing = (error) => [0, 429, 502, 503, 504].includes(error.status);

/** `login` is the value of the Authorization header. It lasts as long as the tab. */
async function request(route, parameters, signal, login = sessionStorage.login) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  const query = new URLSearchParams(given);
  const url = new URL(`api/${route}?${query}`, location.origin + location.pathname);
  // The first header keeps the browser's own dialog away when a login is refused.
  const headers = { "x-requested-with": "console", ...(login && { authorization: login }) };
  const response = await fetch(url, { signal, headers });
  if (response.ok) return response;
  // What is not plain text is the page of a proxy.
  const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
  const reason = isOurs ? await response.text() : `The answer has the status ${response.status}.`;
  throw refusal(response.status, reason);
}

export async function get(route, parameters, signal, login) {
  const limit = AbortSignal.any([AbortSignal.timeout(PATIENCE_MILLIS), signal].filter(Boolean));
  try {
    return await (await request(route, parameters, limit, login)).json();
  } catch (error) {
    throw error.status ? error : silence();
  }
}

function nextChunk(reader) {
  const timer = setTimeout(() => reader.cancel(), STREAM_PATIENCE_MILLIS);
  return reader.read().finally(() => clearTimeout(timer));
}

/** Yields server-sent events until the caller leaves. Unlike EventSource, it tells why it fails. */
export async function* listen(route, parameters, signal) {
  let reader;
  try {
    const response = await request(route, parameters, signal);
    reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await nextChunk(reader); !chunk.done; chunk = await nextChunk(reader)) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const message = JSON.parse(line.slice("data:".length));
        if (message.error) throw refusal(message.status, message.error);
        yield message;
      }
    }
  } catch (error) {
    if (error.status) throw error;
  } finally {
    reader?.cancel().catch(() => {});
  }
  throw silence();
}

export const pause = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** The parts of a value of INFO's such as `keys=1,expires=0`. */
export const parts = (value) => Object.fromEntries(value.split(",").map((part) => part.split("=")));

/** The fields of INFO whose names match, each as what the pattern captures and its parts. */
export const matching = (info, pattern) =>
  Object.entries(info).flatMap(([name, value]) => {
    const found = pattern.exec(name);
    return found ? [[found[1], parts(value)]] : [];
  });

/** The databases that have keys, each as its number and its figures. */
export const databasesOf = (info) => matching(info ?? {}, /^db(\d+)$/).sort(([a], [b]) => a - b);
