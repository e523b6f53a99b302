// The frame, and which view is in it. A view's parameters are in the address.

import { clients, slowLog } from "./activity.js";
import { get } from "./api.js";
import { h, literal, show, svg } from "./dom.js";
import { events } from "./events.js";
import { keys } from "./keys.js";
import { memory } from "./memory.js";
import { overview, watchFigures } from "./overview.js";
import { topology } from "./topology.js";

/** Each with its title and the outline of its icon. */
const VIEWS = new Map([
  ["overview", [overview, "Overview", "M2 11h3l3-7 4 12 3-5h3"]],
  ["memory", [memory, "Memory", "M3 3h14v14H3zM11 3v14M11 10h6"]],
  [
    "keys",
    [keys, "Keys", "M9.5 10.5 17 3m-3 3 2.5 2.5M10 13.5a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0"],
  ],
  ["slowlog", [slowLog, "Slow log", "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0M10 6v4l3 2"]],
  ["clients", [clients, "Clients", "M3 4h14v9H3zM7 17h6M10 13v4"]],
  ["events", [events, "Events", "M11 2 4 11h6l-1 7 7-9h-6z"]],
  ["topology", [topology, "Topology", "M7 3h6v4H7zM2 13h6v4H2zM12 13h6v4h-6zM10 7v3M5 13v-3h10v3"]],
]);

const [main, nav, footer] = ["main", "nav", "footer"].map((name) => document.querySelector(name));
let leaving = new AbortController();

function route() {
  const [asked, query] = location.hash.slice(1).split("?");
  const current = VIEWS.has(asked) ? asked : "overview";
  const [view, title] = VIEWS.get(current);
  const links = [...VIEWS].map(([name, [, label, d]]) => {
    const icon = svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d }));
    return h("a", { href: `#${name}`, "aria-current": name === current && "page" }, icon, label);
  });
  show(nav, links);
  document.title = `${title} · Russet`;
  leaving.abort();
  leaving = new AbortController();
  show(main, view(Object.fromEntries(new URLSearchParams(query)), leaving.signal));
}

function themeButton() {
  const apply = (theme) => {
    document.documentElement.style.colorScheme = theme === "auto" ? "" : theme;
    button.textContent = `Theme: ${theme}`;
  };
  const onclick = () => {
    localStorage.theme = { light: "dark", dark: "auto" }[localStorage.theme] ?? "light";
    apply(localStorage.theme);
  };
  const button = h("button.plain", { onclick });
  apply(localStorage.theme ?? "auto");
  return button;
}

const [health, user] = [h("div"), h("div.muted")];
show(footer, health, user, themeButton());
addEventListener("hashchange", route);
route();
watchFigures((info, error) => {
  const role = { master: "Primary", slave: "Replica" }[info?.role] ?? "Sentinel";
  let [state, text] = ["good", `${role} · ${info?.russet_version}`];
  if (error?.status === 403) [state, text] = ["good", "Limited rights"];
  else if (error) [state, text] = error.status ? ["warn", "Not answering"] : ["bad", "Unreachable"];
  show(health, h("span.status", { "data-state": state }, text));
});
show(user, "User ", literal((await get("session")).user));
