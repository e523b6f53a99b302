// One key's value, a page at a time.

import { get } from "../api.js";
import { around, chart } from "../chart.js";
import { dateAndTime, pager, searchField } from "../controls.js";
import { countdown } from "../countdown.js";
import { counted, duration, empty, h, hue, literal, size, typeBadge } from "../dom.js";
import { live } from "../live.js";
import { amended } from "../place.js";
import { cellTable } from "./cells.js";

const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;
const PATH_STEP = /^\$|\.\w+|\[(?:\d+|"(?:[^"\\]|\\.)*")\]/g;
const NOUNS = { string: "byte", hash: "field", set: "member", zset: "member" };

/** Colours the text without parsing it, which would round large numbers. */
function coloured(json) {
  return json.split(JSON_TOKEN).map((token, index) => {
    if (index % 2 === 0) return token;
    const kind = token.endsWith(":") ? 1 : token.startsWith('"') ? 2 : 0;
    return h("span", { style: { color: hue(kind) } }, token);
  });
}

function facts({ type, length, bytes, ttl_ms }) {
  const all = [
    length != null && `${counted(length, NOUNS[type] ?? "item")} · `,
    bytes != null && `${size(bytes)} in memory · `,
    h("span", {}, ttl_ms == null ? "no TTL" : ["expires in ", countdown(Date.now() + ttl_ms)]),
  ];
  return h("p.muted.facts", {}, typeBadge(type), " ", all);
}

/** A field for any path, and links to the levels above a plain one. */
function pathControls(path = "") {
  const to = (path) => amended({ path, page: null });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = to(event.target.elements.path.value);
  };
  const field = searchField("path", path, "Path, such as $.items");
  const steps = path.match(PATH_STEP) ?? [];
  const link = (step, index) =>
    h("a", { href: to(steps.slice(0, index + 1).join("")) }, literal(step));
  const trail = steps.length > 1 && steps.join("") === path && steps.map(link);
  return h(
    "form.controls",
    { onsubmit, "data-key": "path" },
    [field, h("button", {}, "Show")],
    trail && h("nav.steps", { "aria-label": "Path" }, trail),
  );
}

function seriesChart({ lines, bucket_ms }) {
  const points = lines[0][1].map(([time], index) => ({
    time,
    ...Object.fromEntries(lines.map(([name, samples]) => [name, samples[index]?.[1]])),
  }));
  if (points.length === 0) return null;
  const [from, last] = [points[0].time, points.at(-1).time];
  const number = (digits, notation) => (value) =>
    value.toLocaleString("en-US", { maximumSignificantDigits: digits, notation });
  const picture = chart("Samples", {
    points,
    series: Object.fromEntries(lines.map(([name]) => [name, name])),
    axis: {
      from,
      to: Math.max(last, from + 1),
      labels: [dateAndTime(from), "", dateAndTime(last)],
    },
    scale: around,
    format: number(6, "standard"),
    formatLevel: number(5, "compact"),
    formatTime: dateAndTime,
    lacking: "No numbers",
  });
  const caption = bucket_ms && h("small", {}, `Each point covers ${duration(bucket_ms * 1000)}.`);
  return h("div", { "data-key": "chart" }, picture, caption);
}

function contents(page, isCell) {
  if (page.note) return empty("Not shown", page.note);
  if (page.text != null) {
    return [
      page.pager && pager(page.pager, "Bytes", isCell ? "part" : "page"),
      h("pre.mono", {}, page.is_json ? coloured(page.text) : literal(page.text)),
      page.is_escaped && h("p.caption", {}, "Binary data, shown with escapes."),
    ];
  }
  return [
    page.title && h("h3", {}, page.title),
    page.pager && pager(page.pager, "Rows"),
    page.rows.length > 0 ? cellTable(page, page.pager?.from) : h("p.muted", {}, "There are none."),
  ];
}

function summary(table, isOpen) {
  const title = h("summary", {}, table.title);
  return h("details", { "data-key": table.columns[0], open: isOpen }, title, cellTable(table));
}

export function valuePanel({ db, name, path, page: number, from, cell, part }, signal) {
  const isCell = cell != null;
  const closed = amended({
    cell: null,
    part: null,
    ...(Number(number ?? 1) === 1 && { from: null }),
  });
  const back = () => isCell && h("a", { href: closed }, "‹ Back to the table");
  const draw = async () => {
    const { key, page } = await get(
      "key",
      { db, name, path, page: number, from, cell, part },
      signal,
    );
    return [
      facts(key),
      back(),
      page.is_json && pathControls(path),
      page.chart && seriesChart(page.chart),
      // A stream's groups are what one comes for. Other types' properties are details.
      page.summaries.map((table) => summary(table, key.type === "stream")),
      h("div.stack.contents", { "data-key": "contents" }, contents(page, isCell)),
    ];
  };
  const frame = (state) => [back(), path != null && pathControls(path), state];
  return [h("h2", {}, literal(name)), live(signal, draw, { frame })];
}
