// The slow log and the clients.

import { filters, get, heading, polled, searchField } from "./api.js";
import { bar, card, count, counted, duration, empty, h, literal, size, table } from "./dom.js";

const ROLES = {
  b: "blocked",
  P: "pub/sub",
  S: "replica",
  M: "primary",
  x: "in MULTI",
  O: "monitor",
  t: "tracking",
};

const seconds = (text) => (text > 0 ? duration(text * 1e6) : "0 s");
const quoted = (word) => (/^[^\s"]+$/.test(word) ? word : `"${word.replaceAll('"', '\\"')}"`);

export function slowLog(_, signal) {
  const body = polled(signal, async () => {
    const { entries } = await get("slowlog", {}, signal);
    if (entries.length === 0) {
      return card(
        null,
        empty(
          "No slow commands",
          "Those that take slowlog-log-slower-than or longer are listed here.",
        ),
      );
    }
    const longest = Math.max(...entries.map((entry) => entry.micros));
    const columns = [
      ["When", ({ time }) => new Date(time * 1000).toLocaleString("sv"), "tight"],
      ["Took", ({ micros }) => duration(micros), "number"],
      ["", ({ micros }) => bar(micros, longest), "meter"],
      ["Command", ({ words }) => literal(words.map(quoted).join(" ")), "grow"],
      ["Client", ({ name }) => name && literal(name), "tight"],
      ["Address", ({ address }) => literal(address), "tight"],
    ];
    return card(null, table(columns, entries));
  });
  return [heading("Slow log"), body];
}

export function clients({ name = "" }, signal) {
  const body = polled(signal, async () => {
    const { total, clients } = await get("clients", { name }, signal);
    if (total === 0) return card(null, empty("No clients", "None matches the filter."));
    const roles = ({ flags }) =>
      [...flags].map((flag) => ROLES[flag] && h("span.badge", {}, ROLES[flag]));
    const columns = [
      ["ID", (client) => client.id, "tight"],
      ["Address", (client) => literal(client.addr), "tight"],
      ["Name", (client) => [client.name && literal(client.name), " ", roles(client)], "grow"],
      ["User", (client) => literal(client.user), "tight"],
      ["Library", (client) => `${client["lib-name"]} ${client["lib-ver"]}`, "tight"],
      [
        "Last command",
        ({ cmd }) => cmd !== "NULL" && literal(cmd.toUpperCase().replace("|", " ")),
        "tight",
      ],
      ["DB", (client) => client.db, "number"],
      ["Age", (client) => seconds(client.age), "number"],
      ["Idle", (client) => seconds(client.idle), "number"],
      ["Memory", (client) => size(Number(client["tot-mem"])), "number"],
    ];
    const shown = clients.length < total ? `The first ${count(clients.length)} of ` : "";
    return card(
      null,
      table(columns, clients),
      h("p.caption", {}, shown + counted(total, "client")),
    );
  });
  const controls = filters(
    "clients",
    searchField("name", name, "Name, address or user"),
    h("button", {}, "Filter"),
  );
  return [heading("Clients", controls), body];
}
