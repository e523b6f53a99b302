// Elements and formats. A string only ever becomes a text node or an attribute's value.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (typeof value === "function") node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** `tag` is a name with any classes, such as `div.card.wide`. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" "), ...attributes }, children);
}

export function svg(name, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

export function show(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

export const count = (number) => Math.round(number).toLocaleString("en-US");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Only all is 100%, and only none is 0%. */
export function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  const isPartial = share > 0 && share < 100;
  return `${(isPartial ? Math.min(Math.max(share, 0.1), 99.9) : share).toFixed(1)}%`;
}

const brief = (number) => Number(number.toPrecision(3)).toLocaleString("en-US");

export function size(bytes) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${brief(bytes / 1024 ** unit)} ${["B", "KB", "MB", "GB", "TB"][unit]}`;
}

export function duration(micros) {
  const units = [
    [172800e6, 86400e6, "d"],
    [7200e6, 3600e6, "h"],
    [120e6, 60e6, "min"],
    [1e6, 1e6, "s"],
    [1e3, 1e3, "ms"],
  ];
  const [, scale, unit] = units.find(([least]) => micros >= least) ?? [0, 1, "µs"];
  return `${scale > 1e6 ? count(micros / scale) : brief(micros / scale)} ${unit}`;
}

/** To the second, as in `2h 59m 58s`. */
export function lifetime(millis) {
  if (millis == null) return "none";
  if (millis <= 0) return "overdue";
  const seconds = Math.ceil(millis / 1000);
  const amounts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = amounts.map((amount, index) => `${count(Math.floor(amount))}${"dhms"[index]}`);
  return parts.slice(amounts.findIndex((amount) => amount >= 1)).join(" ");
}

/** A user's text, kept apart from the direction of the text around it. */
export const literal = (text) =>
  text === "" ? h("em.muted", {}, "empty") : h("bdi.mono", {}, text);

const MODULE_TYPES = new Map([
  ["ReJSON-RL", "json"],
  ["MBbloom--", "bloom"],
  ["MBbloomCF", "cuckoo"],
  ["CMSk-TYPE", "cms"],
  ["TopK-TYPE", "topk"],
  ["TDIS-TYPE", "tdigest"],
  ["TSDB-TYPE", "timeseries"],
  ["trietype0", "suggest"],
]);

export const typeName = (type) => MODULE_TYPES.get(type) ?? type;
export const typeBadge = (type) => h("span.badge", { "data-type": typeName(type) }, typeName(type));

export const card = (title, ...body) => h("section.card", {}, title && h("h2", {}, title), body);

export const stat = (label, value, detail) =>
  h("div.card.stat", {}, h("span.muted", {}, label), h("b", {}, value), h("small", {}, detail));

export const empty = (title, ...body) =>
  h("div.state", {}, h("strong", {}, title), h("p", {}, body));

/**
 * Each column is a title, a function that gives its cell, and perhaps classes. A narrow screen leaves
 * out those with the class `extra`. `keyOf` names a row, so that a refresh can find it again.
 */
export function table(columns, rows, keyOf) {
  const head = columns.map(([title, , kind]) => h("th", { class: kind }, title));
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  const body = rows.map((row) => h("tr", { "data-key": keyOf?.(row) }, cells(row)));
  return h(
    "div.scroll",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

export const bar = (part, whole) =>
  h("div.bar", {}, part > 0 && h("i", { style: { width: percent(part, whole) } }));

export const hue = (index) => `var(--hue-${index % 8})`;
