// Lines over time. They show half a minute at first, and grow to two minutes.

import { clock } from "./api.js";
import { h, hue, show, svg } from "./dom.js";

export const SPAN_MILLIS = 120_000;
const [HEIGHT, LEFT, TOP, BOTTOM] = [170, 62, 8, 22];
const STEPS = 4;

/** A round step of which four reach `most`. Sizes are round in powers of 1,024. */
function stepFor(most, base) {
  const unit = base ** Math.floor(Math.log(Math.max(most / STEPS, 1)) / Math.log(base));
  const rounds = [1, 2, 3, 5, 10, 15, 20, 25, 50, 100, 150, 200, 300, 500, base];
  return unit * (rounds.find((round) => round * unit * STEPS >= most) ?? base);
}

/** `series` maps titles to fields of a point. Returns the card, and the function that draws it. */
export function chart(title, { series, format, base = 1000, lacking }) {
  const [legend, plot] = [
    h("div.legend"),
    svg("svg", { height: HEIGHT, role: "img", "aria-label": title }),
  ];
  const lines = Object.entries(series);
  let [points, pointer] = [[], null];

  function draw() {
    const [width, now, floor] = [plot.clientWidth, points.at(-1)?.time ?? 0, HEIGHT - BOTTOM];
    const values = points.flatMap((point) => lines.map(([, field]) => point[field] ?? []));
    const known = values.flat();
    const step = stepFor(Math.max(0, ...known), base);
    const age = now - (points[0]?.time ?? now);
    const span = [SPAN_MILLIS / 4, SPAN_MILLIS / 2].find((span) => age <= span) ?? SPAN_MILLIS;
    const x = (time) => width - 3 - ((now - time) / span) * (width - 3 - LEFT);
    const y = (value) => floor - (value / (step * STEPS)) * (floor - TOP);
    const distance = (point) => Math.abs(x(point.time) - (pointer ?? width));
    const chosen = points.toSorted((a, b) => distance(a) - distance(b))[0] ?? {};

    const grid = Array.from({ length: STEPS + 1 }, (_, index) => [
      svg("line", { x1: LEFT, x2: width, y1: y(index * step), y2: y(index * step) }),
      known.length > 0 &&
        svg(
          "text",
          { x: LEFT - 8, y: y(index * step) + 4, "text-anchor": "end" },
          format(index * step),
        ),
    ]);
    const times = [
      [LEFT, "start", `${span / 1000} s ago`],
      [(LEFT + width) / 2, "middle", `${span / 2000} s ago`],
      [width, "end", "now"],
    ].map(([x, anchor, text]) => svg("text", { x, y: HEIGHT - 4, "text-anchor": anchor }, text));
    const curves = lines.map(([, field], index) => {
      const runs = [[]];
      for (const point of points) {
        if (point[field] == null) runs.push([]);
        else runs.at(-1).push([x(point.time), y(point[field])]);
      }
      const paths = runs
        .filter((run) => run.length > 0)
        .map((run) => [
          index === 0 &&
            svg("path", { class: "area", d: `M${run[0][0]},${floor}L${run.join("L")}V${floor}` }),
          svg("path", { class: "curve", d: `M${run[0]}L${run.join("L")}` }),
        ]);
      const dot =
        chosen[field] != null && svg("circle", { cx: x(chosen.time), cy: y(chosen[field]), r: 3 });
      return svg("g", { style: { color: hue(index) } }, paths, dot);
    });
    const middle = { x: (LEFT + width) / 2, y: y(step * 2.5) + 4, "text-anchor": "middle" };
    const excuse = points.length > 1 && lacking ? lacking(points.at(-1)) : "Measuring…";
    show(plot, grid, times, curves, known.length === 0 && svg("text", middle, excuse));

    const entries = lines.map(([name, field], index) => {
      const value = chosen[field] == null ? "–" : format(chosen[field]);
      return h("span", {}, h("i", { style: { background: hue(index) } }), name, h("b", {}, value));
    });
    show(legend, pointer != null && chosen.time && h("span", {}, clock(chosen.time)), entries);
  }

  for (const event of ["pointermove", "pointerleave"]) {
    plot.addEventListener(event, ({ clientX }) => {
      pointer = event === "pointermove" ? clientX - plot.getBoundingClientRect().left : null;
      draw();
    });
  }
  new ResizeObserver(draw).observe(plot);
  const node = h("section.card.chart", {}, h("header", {}, h("h2", {}, title), legend), plot);
  const update = (latest) => {
    points = latest;
    draw();
  };
  return { node, update };
}
