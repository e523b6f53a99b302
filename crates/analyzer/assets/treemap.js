// Memory by prefix, as tiles whose areas are their bytes.

import { counted, h, hue, literal, percent, show, size } from "./dom.js";

const GAP = 3;
const TITLE_HEIGHT = 24;

/** Nests the report's list of prefixes. */
function nested(report) {
  const path = [{ ...report, name: "", label: "All keys", children: [] }];
  for (const prefix of report.prefixes) {
    const parent = path[prefix.depth - 1];
    const node = { ...prefix, label: prefix.name.slice(parent.name.length), parent, children: [] };
    parent.children.push(node);
    path[prefix.depth] = node;
  }
  return path[0];
}

/** The node of a prefix, or the nearest one above it. */
function nodeOf(node, name) {
  const isAbove = (child) => child.children.length > 0 && name.startsWith(child.name);
  const child = node.children.find(isAbove);
  return child ? nodeOf(child, name) : node;
}

/** A node's children, and one more for the keys that are in none of them. */
function partsOf(node) {
  const left = (field) => node.children.reduce((rest, child) => rest - child[field], node[field]);
  const rest = { name: `${node.name}…`, label: "other keys", isRest: true, children: [] };
  for (const field of ["keys", "bytes", "keys_without_ttl"]) rest[field] = left(field);
  const parts = [...node.children, rest].filter((part) => part.bytes > 0);
  return parts.sort((a, b) => b.bytes - a.bytes);
}

/** Lays parts out in strips, each filled for as long as that makes its tiles more square. */
function squarified(parts, [x, y, width, height]) {
  const scale = (width * height) / parts.reduce((sum, part) => sum + part.bytes, 0);
  const areas = parts.map((part) => part.bytes * scale);
  const boxes = [];
  while (boxes.length < areas.length) {
    const first = boxes.length;
    const side = Math.min(width, height);
    const worst = (sum, least) =>
      Math.max((side ** 2 * areas[first]) / sum ** 2, sum ** 2 / (side ** 2 * least));
    let [sum, end] = [areas[first], first + 1];
    while (
      end < areas.length &&
      worst(sum + areas[end], areas[end]) <= worst(sum, areas[end - 1])
    ) {
      sum += areas[end++];
    }
    const [depth, isColumn] = [sum / side, width >= height];
    let along = 0;
    for (const length of areas.slice(first, end).map((area) => area / depth)) {
      boxes.push(isColumn ? [x, y + along, depth, length] : [x + along, y, length, depth]);
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

/** `links` is as for `reportCards`. With it, a tile that has no parts leads to its keys. */
export function treemap(report, links) {
  const [trail, field, caption] = [h("nav.trail"), h("div.treemap"), h("p.caption")];
  let focus = nodeOf(nested(report), links?.zoom ?? "");
  const zoom = (node) => (links ? location.assign(links.toZoom(node.name)) : draw(node));

  function explain(node) {
    const lasting = percent(node.keys_without_ttl, node.keys);
    const figures = `${size(node.bytes)} · ${percent(node.bytes, report.bytes)} of all`;
    const name = node.name ? literal(node.name) : node.label;
    show(caption, name, ` ${figures} · ${counted(node.keys, "key")} · ${lasting} without a TTL`);
  }

  function tiles(node, box, inherited) {
    const parts = partsOf(node);
    return squarified(parts, box).flatMap(([x, y, outerWidth, outerHeight], index) => {
      const [part, width, height] = [parts[index], outerWidth - GAP, outerHeight - GAP];
      if (!(width >= 2 && height >= 2)) return [];
      const color = inherited ?? (part.isRest ? "var(--muted)" : hue(index));
      const target = part.children.length ? part : node;
      const leadsToKeys = links && part.children.length === 0;
      const openKeys = () => location.assign(links.toKeysOf(part.isRest ? node.name : part.name));
      const attributes = {
        "aria-label": `${part.name} ${size(part.bytes)}`,
        "aria-disabled": !leadsToKeys && target === focus && "true",
        "data-leaf": leadsToKeys,
        style: { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` },
        onclick: leadsToKeys ? openKeys : () => zoom(target),
        onpointerenter: () => explain(part),
        onfocus: () => explain(part),
      };
      const name = part.isRest ? h("em", {}, part.label) : literal(part.label);
      const label = width > 44 && height > 22 && [name, h("small", {}, size(part.bytes))];
      const tile = h(inherited ? "button.tile.inner" : "button.tile", attributes, label);
      tile.style.setProperty("--color", color);
      const inner = [x + GAP, y + TITLE_HEIGHT, width - GAP, height - TITLE_HEIGHT];
      const hasRoom = part.children.length && width > 110 && height > 60;
      return hasRoom ? [tile, ...tiles(part, inner, color)] : [tile];
    });
  }

  function draw(node) {
    focus = node;
    const steps = [];
    for (let step = node; step; step = step.parent) steps.unshift(step);
    const button = (step) =>
      h("button", { disabled: step === node, onclick: () => zoom(step) }, step.label);
    const toKeys =
      links && node.name && h("a", { href: links.toKeysOf(node.name) }, "Show its keys");
    show(trail, steps.map(button), toKeys);
    show(field, tiles(node, [0, 0, field.clientWidth + GAP, field.clientHeight + GAP]));
    explain(node);
  }

  new ResizeObserver(() => draw(focus)).observe(field);
  field.addEventListener("pointerleave", () => explain(focus));
  return [trail, field, caption];
}
