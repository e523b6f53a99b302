// The views, and for whom each is.

import { clients, slowLog } from "./activity.js";
import { events } from "./events.js";
import { hotKeys } from "./hot-keys.js";
import { keys } from "./keys.js";
import { memory } from "./memory.js";
import { overview } from "./overview.js";
import { rules } from "./rules.js";
import { search } from "./search.js";
import { topology } from "./topology.js";

const hasData = ({ mode }) => mode !== "sentinel";
const TOPOLOGY_COMMANDS = { cluster: "cluster|nodes", sentinel: "sentinel|masters" };

/**
 * `draw` takes the parameters and a signal for leaving, and gives the heading and the rest. `needs` is
 * the command without which it shows nothing, and `icon` is an outline.
 */
export const VIEWS = [
  {
    name: "overview",
    title: "Overview",
    draw: overview,
    needs: "info",
    isLanding: true,
    icon: "M2 11h3l3-7 4 12 3-5h3",
  },
  {
    name: "memory",
    title: "Memory",
    draw: memory,
    needs: "scan",
    icon: "M3 3h14v14H3zM11 3v14M11 10h6",
  },
  {
    name: "keys",
    title: "Keys",
    draw: keys,
    needs: "scan",
    isLanding: true,
    icon: "M9.5 10.5 17 3m-3 3 2.5 2.5M10 13.5a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0",
  },
  {
    name: "search",
    title: "Search",
    draw: search,
    needs: "ft._list",
    isPerNode: false,
    icon: "M14 8.5a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0M12.5 12.5 17 17",
  },
  {
    name: "slowlog",
    title: "Slow log",
    draw: slowLog,
    needs: "slowlog|get",
    icon: "M17 10a7 7 0 1 1-14 0 7 7 0 0 1 14 0M10 6v4l3 2",
  },
  {
    name: "hotkeys",
    title: "Hot keys",
    draw: hotKeys,
    needs: "hotkeys|get",
    icon: "M10 2c1 4 5 5.5 5 10a5 5 0 0 1-10 0c0-2 1-3 2-4l1.5 2C10 8 9 5 10 2z",
  },
  {
    name: "clients",
    title: "Clients",
    draw: clients,
    needs: "client|list",
    appliesTo: () => true,
    icon: "M3 4h14v9H3zM7 17h6M10 13v4",
  },
  {
    name: "events",
    title: "Events",
    draw: events,
    needs: "psubscribe",
    isPerNode: false,
    icon: "M11 2 4 11h6l-1 7 7-9h-6z",
  },
  {
    name: "rules",
    title: "Rules",
    draw: rules,
    needs: "xnotify|list",
    icon: "M3 4h14l-5.5 6.5V17l-3-2v-4.5z",
  },
  {
    name: "topology",
    title: "Topology",
    draw: topology,
    needs: "info",
    appliesTo: () => true,
    isPerNode: false,
    icon: "M7 3h6v4H7zM2 13h6v4H2zM12 13h6v4h-6zM10 7v3M5 13v-3h10v3",
  },
].map((view) => ({ appliesTo: hasData, isPerNode: true, ...view }));

export function offeredViews(latest) {
  const needs = (view) =>
    (view.name === "topology" && TOPOLOGY_COMMANDS[latest.mode]) || view.needs;
  const offered = VIEWS.filter((it) => it.appliesTo(latest) && latest.rights.includes(needs(it)));
  // A sentinel is all about its topology, so that comes first.
  return hasData(latest) ? offered : offered.toReversed();
}
