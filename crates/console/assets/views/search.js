// Search indexes with their state, and a box to try a query.

import { get } from "../api.js";
import { commandToRun, filters, heading, pager, searchField } from "../controls.js";
import { card, count, counted, duration, empty, h, literal, percent, size, table } from "../dom.js";
import { live } from "../live.js";
import { address } from "../place.js";

/** FT.INFO's nested maps are lists of names and values. */
const valueIn = (list, name) =>
  list?.find((_, index) => index % 2 === 1 && list[index - 1] === name);
const keyLink = (name) => h("a", { href: address("keys", { name }) }, literal(name));

function state({ info }) {
  const status = (state, text) => h("span.status", { "data-state": state }, text);
  if (!info) return status("bad", "unknown");
  if (Number(info.indexing)) return status("warn", `indexing ${percent(info.percent_indexed, 1)}`);
  const failures = Number(info.hash_indexing_failures);
  return failures > 0 ? status("warn", counted(failures, "failure")) : status("good", "ready");
}

function indexTable(indexes, chosen) {
  const link = ({ name }) =>
    h(
      "a",
      { href: address("search", { name }), class: name === chosen && "chosen" },
      literal(name),
    );
  const known = (cell) => (index) => (index.info ? cell(index.info) : "–");
  const columns = [
    ["Index", link, "grow"],
    ["State", state, "tight"],
    ["On", known((info) => valueIn(info.index_definition, "key_type")), "tight extra"],
    ["Documents", known((info) => count(info.num_docs)), "number extra"],
    ["Memory", known((info) => size(info.total_index_memory_sz_mb * 2 ** 20)), "number"],
  ];
  return table(columns, indexes, ({ name }) => name);
}

function definition({ name, info, problem }) {
  if (!info) return card(literal(name), h("p", { "data-state": "bad" }, problem));
  const prefixes = (valueIn(info.index_definition, "prefixes") ?? []).filter(Boolean);
  const scope = prefixes.map((it, index) => [index > 0 ? ", " : " under ", literal(it)]);
  const errors = info["Index Errors"];
  const lastFailure =
    Number(info.hash_indexing_failures) > 0 &&
    h(
      "p.terms",
      { "data-state": "warn" },
      ["The last key that was left out is ", keyLink(valueIn(errors, "last indexing error key"))],
      [": ", valueIn(errors, "last indexing error")],
    );
  const columns = [
    ["Field", (field) => literal(`@${valueIn(field, "attribute")}`), "field"],
    ["Type", (field) => h("span.badge", {}, valueIn(field, "type")), "tight"],
    ["Options", (field) => h("small", {}, field.slice(6).join(" ")), "grow"],
  ];
  const documents = h("p.terms", {}, counted(Number(info.num_docs), "document"), scope);
  return card(literal(name), documents, lastFailure, table(columns, info.attributes));
}

function hitTable({ total, micros, hits, pager: position }) {
  if (total === 0) return empty("No documents match", "The query * finds them all.");
  const field = ([name, value]) =>
    h(
      "div",
      {},
      h("span.muted", {}, literal(name), " "),
      literal(value.start ? `${value.start}…` : value),
    );
  const columns = [
    ["Document", (hit) => [keyLink(hit.key), hit.fields.map(field)], "grow"],
    ["Score", (hit) => Number(hit.score?.toPrecision(4)), "number"],
  ];
  return [
    h("p.muted", {}, `${counted(total, "document")} in ${duration(micros)}`),
    pager(position, "Documents"),
    table(columns, hits),
  ];
}

function queryCard({ name, query, page }, signal) {
  const form = filters(
    "search",
    h("input", { type: "hidden", name: "name", value: name }),
    searchField("query", query, "Query, such as shoes @price:[0 100]"),
    h("button", {}, "Run"),
  );
  const run = async () => hitTable(await get("search", { name, query, page }, signal));
  const hits = query && live(signal, run, { period: () => null, frame: (it) => it });
  return card(["Try a query on ", literal(name)], h("div.stack.query", {}, form, hits));
}

export function search(parameters, signal) {
  const box = h("div.stack");
  const body = live(signal, async () => {
    const { total, indexes } = await get("indexes", { name: parameters.name }, signal);
    if (total === 0) {
      const command = commandToRun("FT.CREATE shop PREFIX 1 p: SCHEMA name TEXT");
      return card(null, empty("No indexes", "For example, this makes one:", command));
    }
    const name = parameters.name ?? indexes[0].name;
    if (!box.hasChildNodes()) box.append(queryCard({ ...parameters, name }, signal));
    const chosen = indexes.find((index) => index.name === name);
    const rest =
      total > indexes.length && h("p.caption", {}, `${indexes.length} of ${count(total)}.`);
    const list = card("Indexes", h("div.capped", {}, indexTable(indexes, name)), rest);
    return h("div.columns", {}, list, chosen && definition(chosen));
  });
  return [heading("Search"), body, box];
}
