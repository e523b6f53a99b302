// One key's value, a page at a time.

import { get, load, searchField, spinner } from "./api.js";
import { counted, empty, h, hue, lifetime, literal, size, table, typeBadge } from "./dom.js";

const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;
const NARROW_COLUMNS = {
  Index: "tight",
  Rank: "tight",
  ID: "tight",
  Field: "field",
  Property: "tight",
  Score: "number",
  TTL: "number",
};

/** Colours the text without parsing it, which would round large numbers. */
function coloured(json) {
  return json.split(JSON_TOKEN).map((token, index) => {
    if (index % 2 === 0) return token;
    const kind = token.endsWith(":") ? 1 : token.startsWith('"') ? 2 : 0;
    return h("span", { style: { color: hue(kind) } }, token);
  });
}

function content({ type }, { text, is_escaped, columns, rows, note }) {
  if (note) return empty("Not shown", note);
  if (text != null) {
    const body = type === "ReJSON-RL" ? coloured(text) : literal(text);
    return [
      h("pre.mono", {}, body),
      is_escaped && h("p.caption", {}, "Binary data, shown with escapes."),
    ];
  }
  if (rows.length === 0) return empty("Nothing here", "This page of the value is empty.");
  const column = (title, index) => [
    title,
    (row) => literal(row[index]),
    NARROW_COLUMNS[title] ?? "grow",
  ];
  return table(columns.map(column), rows);
}

function facts({ type, length, bytes, ttl_ms }) {
  const noun = { string: "byte", hash: "field", set: "member", zset: "member" }[type] ?? "item";
  const all = [
    length != null && counted(length, noun),
    bytes != null && `${size(bytes)} in memory`,
    ttl_ms == null ? "no TTL" : `expires in ${lifetime(ttl_ms)}`,
  ];
  return h("p.muted", {}, typeBadge(type), " ", all.filter(Boolean).join(" · "));
}

export function valuePanel(db, name, signal) {
  const body = h("div.stack", {}, spinner());

  function pathForm(path) {
    const field = searchField("path", path, "Path, such as $.items");
    const onsubmit = (event) => {
      event.preventDefault();
      open([""], field.value);
    };
    return h("form.controls", { onsubmit }, field, h("button", {}, "Show"));
  }

  /** `cursors` are those of all pages up to the wanted one. */
  function open(cursors, path) {
    const draw = async () => {
      const { key, page } = await get("key", { db, name, path, cursor: cursors.at(-1) }, signal);
      const turn = (label, disabled, next) =>
        h("button", { disabled, onclick: () => open(next, path) }, label);
      const pager = h(
        "div.controls",
        {},
        turn("Previous", cursors.length === 1, cursors.slice(0, -1)),
        turn("Next", !page.cursor, [...cursors, page.cursor]),
        h("span.muted", {}, `Page ${cursors.length}`),
      );
      return [
        facts(key),
        key.type === "ReJSON-RL" && pathForm(path),
        (page.cursor || cursors.length > 1) && pager,
        h("div", {}, content(key, page)),
      ];
    };
    load(body, signal, draw, (state) => [path !== "" && pathForm(path), state]);
  }

  open([""], "");
  return [h("h2", {}, literal(name)), body];
}
