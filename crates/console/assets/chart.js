// Lines over time.

import { h, hue, show, svg } from "./dom.js";
import { morph } from "./morph.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [170, 62, 8, 22];
const STEPS = 4;
const FLOOR = HEIGHT - BOTTOM;

/** The grid's lowest level and its step, from 0 in whole numbers. Sizes have the base 1,024. */
export const fromZero = (base) => (values) => {
  const most = Math.max(0, ...values);
  const unit = base ** Math.floor(Math.log(Math.max(most / STEPS, 1)) / Math.log(base));
  const rounds = [1, 2, 3, 5, 10, 15, 20, 25, 50, 100, 150, 200, 300, 500, base];
  return [0, unit * (rounds.find((round) => round * unit * STEPS >= most) ?? base)];
};

/** The same, closely around values of any sign and size. */
export function around(values) {
  if (values.length === 0) return [0, 1];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const unit = 10 ** Math.floor(Math.log10((most - least || Math.abs(most) || 1) / STEPS));
  const grids = [1, 2, 2.5, 5, 10, 20].map((round) => round * unit);
  const lowest = (step) => Math.floor(least / step) * step;
  const step = grids.find((step) => lowest(step) + STEPS * step >= most) ?? grids.at(-1);
  return [lowest(step), step];
}

/** A point without the field ends a run, and so leaves a gap. */
function curve(points, field, [x, y], isFilled) {
  const runs = [[]];
  for (const point of points) {
    if (point[field] == null) runs.push([]);
    else runs.at(-1).push([x(point.time), y(point[field])]);
  }
  const paths = (run) => [
    isFilled &&
      svg("path", { class: "area", d: `M${run[0][0]},${FLOOR}L${run.join("L")}V${FLOOR}` }),
    svg("path", { class: "curve", d: `M${run[0]}L${run.join("L")}` }),
  ];
  return runs.filter((run) => run.length > 0).map(paths);
}

/** `pointer` is how far into the plot the pointer is, if it is there. */
function paint(plot, legend, content, pointer) {
  const { points, series, format, formatTime, scale, axis, lacking } = content;
  const [lines, width] = [Object.entries(series), plot.clientWidth];
  const known = points.flatMap((point) => lines.flatMap(([, field]) => point[field] ?? []));
  const [lowest, step] = scale(known);
  const x = (time) => LEFT + ((time - axis.from) / (axis.to - axis.from)) * (width - 3 - LEFT);
  const y = (value) => FLOOR - ((value - lowest) / (step * STEPS)) * (FLOOR - TOP);
  const distance = (point) => Math.abs(x(point.time) - (pointer ?? width));
  const chosen = points.toSorted((a, b) => distance(a) - distance(b))[0] ?? {};
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

  const levels = Array.from({ length: STEPS + 1 }, (_, index) => lowest + index * step);
  const grid = levels.map((level) => [
    svg("line", { x1: LEFT, x2: width, y1: y(level), y2: y(level) }),
    known.length > 0 &&
      label(LEFT - 8, y(level) + 4, "end", (content.formatLevel ?? format)(level)),
  ]);
  const places = [
    [LEFT, "start"],
    [(LEFT + width) / 2, "middle"],
    [width, "end"],
  ];
  const times = places.map(([x, anchor], index) =>
    label(x, HEIGHT - 4, anchor, axis.labels[index]),
  );
  const curves = lines.map(([, field], index) => {
    const dot =
      chosen[field] != null && svg("circle", { cx: x(chosen.time), cy: y(chosen[field]), r: 3 });
    const paths = curve(points, field, [x, y], index === 0 && lowest === 0);
    return svg("g", { style: { color: hue(index) } }, paths, dot);
  });
  const excuse = label((LEFT + width) / 2, y(lowest + step * 2.5) + 4, "middle", lacking);
  // The first line is painted last, and so lies on top.
  show(plot, grid, times, curves.toReversed(), known.length === 0 && excuse);

  const entries = lines.map(([name, field], index) => {
    const value = chosen[field] == null ? "–" : format(chosen[field]);
    return h("span", {}, h("i", { style: { background: hue(index) } }), name, h("b", {}, value));
  });
  const time = pointer != null && chosen.time != null && h("span", {}, formatTime(chosen.time));
  morph(legend, time, entries);
}

/**
 * `content` has the `points`, and `series`, which maps titles to their fields. `axis` has the times
 * `from` and `to`, and three `labels`. `scale` gives the grid, and `lacking` says why there is no line.
 */
export function chart(title, content) {
  const legend = h("div.legend");
  const plot = svg("svg", { height: HEIGHT, role: "img", "aria-label": title });
  const header = h("header", {}, h("h2", {}, title), legend);
  const node = h("section.card.chart", { "data-key": title }, header, plot);
  let pointer = null;
  const draw = () => plot.isConnected && paint(plot, legend, node.content, pointer);

  for (const event of ["pointermove", "pointerleave"]) {
    plot.addEventListener(event, ({ clientX }) => {
      pointer = event === "pointermove" ? clientX - plot.getBoundingClientRect().left : null;
      draw();
    });
  }
  new ResizeObserver(draw).observe(plot);
  const onmorph = (successor) => {
    node.content = successor.content;
    draw();
  };
  return Object.assign(node, { content, onmorph });
}
