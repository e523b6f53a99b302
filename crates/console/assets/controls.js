// Headings, forms and pagers. Each of them works by changing the address.

import { databasesOf } from "./api.js";
import { count, counted, h } from "./dom.js";
import { address, amended } from "./place.js";
import { pulse } from "./pulse.js";

export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** A time series may have timestamps past the last date. */
export function dateAndTime(millis) {
  const date = new Date(millis);
  return Number.isNaN(date.getTime()) ? String(millis) : date.toLocaleString("sv");
}

export const heading = (title, ...controls) =>
  h("header.heading", {}, h("h1", {}, title), controls);

/** A command for the user to run, as the console changes nothing. */
export const commandToRun = (text) => h("code.mono", {}, text);

/** A form whose fields become the view's parameters. */
export function filters(view, ...fields) {
  const go = (event) => {
    event.preventDefault();
    const next = address(view, Object.fromEntries(new FormData(form)));
    if (next !== location.hash) history.pushState(null, "", next);
    dispatchEvent(new Event("redraw"));
  };
  const onchange = (event) => {
    if (event.target.type !== "search" && form.reportValidity()) go(event);
  };
  const form = h("form.controls", { onsubmit: go, onchange }, fields);
  return form;
}

/** A cluster has only one database. */
export const databaseField = (value) =>
  pulse.latest.mode !== "cluster" &&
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
    autocapitalize: "none",
  });

/** Names the databases other than `db` that have keys, with links to `view` for each. */
export function otherDatabases(view, db) {
  const others = databasesOf(pulse.latest.info).filter(([number]) => number !== db);
  const link = ([number, { keys }], index) => [
    index > 0 && ", ",
    h("a", { href: address(view, { db: number }) }, `db${number}`),
    ` (${counted(Number(keys), "key")})`,
  ];
  return others.length > 0 && ["Other databases have keys: ", others.map(link), "."];
}

/** `unit` is what the total counts, and `parameter` is the one that has the page's number. */
export function pager({ number, pages, size, skipped, total, next }, unit, parameter = "page") {
  if (pages === 1) return null;
  // Only the next page's position is known. The server finds any other from the start.
  const go = (page, from) => {
    location.hash = amended({ [parameter]: page, ...(parameter === "page" && { from }) });
  };
  const onsubmit = (event) => {
    event.preventDefault();
    go(event.target.elements.number.value);
  };
  const turn = (label, disabled, onclick) =>
    h("button", { type: "button", disabled, onclick }, label);
  const limits = { min: 1, max: pages, required: true };
  const range = `${count(skipped + 1)}–${count(Math.min(skipped + size, total))}`;
  return h(
    "form.controls.pager",
    { onsubmit, "data-key": "pager" },
    turn("Previous", number === 1, () => go(number - 1)),
    turn("Next", number === pages, () => go(number + 1, next)),
    h(
      "label.muted",
      {},
      "Page",
      h("input", { type: "number", name: "number", value: number, ...limits }),
      `of ${count(pages)}`,
    ),
    h("button", {}, "Go"),
    h("span.muted", {}, `${unit} ${range} of ${count(total)}`),
  );
}
