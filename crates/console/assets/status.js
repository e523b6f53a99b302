// What the frame says of the server around every view: the banners, the light, and a view's scope.

import { nodeAddress, slotCount } from "./cluster.js";
import { clock } from "./controls.js";
import { count, counted, h, literal } from "./dom.js";
import { problems } from "./health.js";
import { pulse } from "./pulse.js";

const MAX_BANNERS = 4;

function presentProblems() {
  const { latest, error, answeredAt } = pulse;
  if (error?.status === 401) return [];
  if (!error) return latest ? problems(latest) : [];
  const since = latest && `What you see is from ${clock(answeredAt)}.`;
  const text = [error.status > 0 && error.message, since, "The console keeps trying."];
  return [{ state: "bad", title: "Not answering", text: text.filter(Boolean).join(" ") }];
}

export function banners() {
  const all = presentProblems();
  const banner = ({ state, title, text }) =>
    h("p.banner", { "data-state": state }, h("strong", {}, title), " ", h("span", {}, text));
  const rest = all.length - MAX_BANNERS;
  const more = { state: "warn", title: `And ${rest} more`, text: "Topology shows every server." };
  return [...all.slice(0, MAX_BANNERS), ...(rest > 0 ? [more] : [])].map(banner);
}

export function light() {
  const { latest, error } = pulse;
  const status = (state, text) => h("span.status", { "data-state": state }, text);
  if (error?.status === 401) return status("unknown", "Not logged in");
  if (error) return status("bad", "Not answering");
  if (!latest) return status("unknown", "Connecting");
  const { info, mode } = latest;
  const role =
    mode === "sentinel" ? "Sentinel" : { master: "Primary", slave: "Replica" }[info?.role];
  const text = info ? `${role} · ${info.russet_version}` : "Answering";
  return status(presentProblems()[0]?.state ?? "good", text);
}

/** For a view that covers one node of a cluster. */
export function scopeNote({ mode, cluster }) {
  if (mode !== "cluster") return null;
  const lead = h("strong", {}, "This view covers one node of the cluster");
  const own = cluster?.nodes.find((node) => node.flags.includes("myself"));
  if (!own) return h("p.note.scope", {}, lead, ".");
  const head = cluster.nodes.find((node) => node.id === own.primary) ?? own;
  const others = cluster.nodes.filter((node) => node !== head && node.slots.length > 0);
  const link = h("a", { href: "#topology" }, counted(others.length, "other shard"));
  return h(
    "p.note.scope",
    {},
    [lead, ": ", literal(nodeAddress(own))],
    `, whose shard has ${count(slotCount(head))} of 16,384 slots.`,
    others.length > 0 && [" For the ", link, ", open a console on a node of each."],
  );
}
