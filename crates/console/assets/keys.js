// The list of keys, beside the value of one.

import {
  address,
  databaseField,
  failure,
  filters,
  get,
  heading,
  searchField,
  spinner,
} from "./api.js";
import { card, counted, empty, h, lifetime, literal, show, typeBadge, typeName } from "./dom.js";
import { valuePanel } from "./value.js";

const TYPES = [
  "string",
  "hash",
  "list",
  "set",
  "zset",
  "stream",
  "array",
  "ReJSON-RL",
  "MBbloom--",
  "MBbloomCF",
  "CMSk-TYPE",
  "TopK-TYPE",
  "TDIS-TYPE",
  "TSDB-TYPE",
];

export function keys({ db = "0", pattern = "", type = "", name }, signal) {
  const [list, foot, detail] = [h("div.keys"), h("footer", {}, spinner()), h("section.card.value")];
  const listed = new Set();

  function row(key) {
    const href = address("keys", { db, pattern, type, name: key.name });
    // The list stays as it is, so the address changes without the view being drawn anew.
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      history.replaceState(null, "", href);
      list.querySelector("[aria-current]")?.removeAttribute("aria-current");
      link.setAttribute("aria-current", "true");
      show(detail, valuePanel(db, key.name, signal));
    };
    const ttl = key.ttl_ms != null && h("small", { title: "TTL" }, lifetime(key.ttl_ms));
    const attributes = { href, onclick, "aria-current": key.name === name && "true" };
    const link = h("a.key", attributes, h("span", {}, typeBadge(key.type)), literal(key.name), ttl);
    return link;
  }

  async function more(cursor) {
    try {
      const page = await get("keys", { db, pattern, type, cursor }, signal);
      for (const key of page.keys.filter((key) => !listed.has(key.name))) {
        listed.add(key.name);
        list.append(row(key));
      }
      const total = h("span.muted", {}, counted(listed.size, "key"), page.cursor && " so far");
      const button = h("button", { onclick: () => more(page.cursor) }, "Load more");
      const hint =
        pattern || type
          ? "None matches. Try a pattern such as user:*."
          : "This user can see none in this database.";
      show(
        foot,
        listed.size || page.cursor ? [total, page.cursor && button] : empty("No keys", hint),
      );
    } catch (error) {
      show(foot, failure(error));
    }
  }

  more("0");
  const hint = empty("Choose a key", "Its value is shown here.");
  show(detail, name == null ? hint : valuePanel(db, name, signal));
  const option = (value) =>
    h("option", { value, selected: value === type }, typeName(value) || "All types");
  const controls = filters(
    "keys",
    searchField("pattern", pattern, "Pattern, such as user:*"),
    h("select", { name: "type", "aria-label": "Type" }, ["", ...TYPES].map(option)),
    databaseField(db),
    h("button", {}, "Search"),
  );
  return [heading("Keys", controls), h("div.browser", {}, card(null, list, foot), detail)];
}
