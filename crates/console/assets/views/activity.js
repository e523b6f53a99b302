// The slow log and the clients.

import { get } from "../api.js";
import { clock, dateAndTime, filters, heading, searchField } from "../controls.js";
import { bar, card, count, counted, duration, empty, h, literal, size, table } from "../dom.js";
import { live } from "../live.js";
import { address } from "../place.js";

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

function slowTable(entries) {
  const longest = Math.max(...entries.map((entry) => entry.micros));
  // A script's commands have no client of their own.
  const sender = (entry) =>
    entry.address &&
    h(
      "a",
      { href: address("clients", { address: entry.address }) },
      literal(entry.name || entry.address),
    );
  const command = (entry) => [
    literal(entry.words.map(quoted).join(" ")),
    h("small.narrow", {}, clock(entry.time * 1000), " · ", sender(entry)),
  ];
  const columns = [
    ["When", ({ time }) => dateAndTime(time * 1000), "tight extra"],
    ["Took", ({ micros }) => duration(micros), "number"],
    ["", ({ micros }) => bar(micros, longest), "meter extra"],
    ["Command", command, "grow"],
    [
      "Client",
      (entry) => [sender(entry), entry.name && h("div.muted", {}, literal(entry.address))],
      "tight extra",
    ],
  ];
  return table(columns, entries, ({ id, time }) => `${id} ${time}`);
}

export function slowLog(_, signal) {
  const body = live(signal, async () => {
    const { entries } = await get("slowlog", {}, signal);
    const advice = "Those that take slowlog-log-slower-than or longer are listed here.";
    return card(null, entries.length > 0 ? slowTable(entries) : empty("No slow commands", advice));
  });
  return [heading("Slow log"), body];
}

function clientTable(clients) {
  const roles = ({ flags }) =>
    [...flags].map((flag) => ROLES[flag] && h("span.badge", {}, ROLES[flag]));
  const who = (client) => [
    client.name && literal(client.name),
    " ",
    roles(client),
    h("small.narrow.tight", {}, literal(client.addr)),
  ];
  const command = ({ cmd }) => cmd !== "NULL" && literal(cmd.toUpperCase().replace("|", " "));
  const columns = [
    ["ID", (client) => client.id, "tight extra"],
    ["Address", (client) => literal(client.addr), "tight extra"],
    ["Name", who, "grow"],
    ["Memory", (client) => size(Number(client["tot-mem"])), "number"],
    ["Last command", command, "tight"],
    ["User", (client) => literal(client.user), "tight"],
    ["Library", (client) => `${client["lib-name"]} ${client["lib-ver"]}`, "tight"],
    ["DB", (client) => client.db, "number"],
    ["Age", (client) => seconds(client.age), "number"],
    ["Idle", (client) => seconds(client.idle), "number"],
  ];
  return table(columns, clients, (client) => client.id);
}

export function clients({ name = "", address: wanted }, signal) {
  const body = live(signal, async () => {
    const { total, clients } = await get("clients", { name, address: wanted }, signal);
    const all = h("a", { href: "#clients" }, "Show all clients");
    if (total === 0 && wanted) {
      const text = ["The one from ", literal(wanted), " is no longer connected. ", all];
      return card(null, empty("This client has left", text));
    }
    if (total === 0) return card(null, empty("No clients", "None matches the filter."));
    const shown = clients.length < total ? `The first ${count(clients.length)} of ` : "";
    const caption = h("p.caption", {}, shown + counted(total, "client"), wanted && [" · ", all]);
    return card(null, clientTable(clients), caption);
  });
  const controls = filters(
    "clients",
    searchField("name", name, "Name, address or user"),
    h("button", {}, "Filter"),
  );
  return [heading("Clients", controls), body];
}
