import { h } from "./dom.js";

const COLOURS = 12;
const TICKS = 4;
const LEVEL_LABELS = 10;

// Only the marks are SVG, stretched to fit. All text is HTML, so that it keeps its size on a phone.
export function drawChart({ title, chart }) {
  const parts = chart.type === "pie" ? drawPie(chart.segments) : drawAxes(chart);
  return h("figure", { class: `chart ${chart.type}`, "aria-label": title }, h("figcaption", {}, title), parts);
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity));
  return node;
}

const colour = (index) => `colour${index % COLOURS}`;
const exact = (value) => written(value, { maximumSignificantDigits: 17 });
const brief = (value) => written(value, { notation: "compact", maximumSignificantDigits: 3 });

function written(value, options) {
  const extreme = value && (Math.abs(value) >= 1e15 || Math.abs(value) < 1e-4);
  return value.toLocaleString("en", extreme ? { ...options, notation: "scientific" } : options);
}

function drawLegend(names) {
  return h("ul", { class: "legend" }, names.map((name, index) => h("li", {}, h("i", { class: colour(index) }), name)));
}

function drawPie(segments) {
  const largest = Math.max(...segments.map(({ value }) => value));
  const total = segments.reduce((sum, { value }) => sum + value / largest, 0);
  const shares = segments.map(({ value }) => (100 * (value / largest)) / total);
  const names = segments.map(({ label, value }, index) => `${label}: ${exact(value)} (${shares[index].toFixed(1)}%)`);
  // A stroke as wide as the circle fills it, and a dash of that stroke is a slice.
  // A small circle's length is measured too roughly.
  const slices = shares.map((share, index) => {
    const start = shares.slice(0, index).reduce((sum, each) => sum + each, 0);
    const dash = { pathLength: 100, "stroke-dasharray": `${share} 100`, "stroke-dashoffset": -start };
    return svg("circle", { class: `mark ${colour(index)}`, r: 2500, ...dash }, svg("title", {}, names[index]));
  });
  return h("div", { class: "slices" }, svg("svg", { viewBox: "-5000 -5000 10000 10000" }, slices), drawLegend(names));
}

// Round numbers that take in every value, and zero.
function ticksFor(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = Math.max(high / TICKS - low / TICKS, values.every(Number.isInteger) ? 1 : 1e-300);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return { ticks: Array.from({ length: steps + 1 }, (_, at) => (first + at) * step), height: (value) => 100 - (100 * (value / step - first)) / steps };
}

function drawAxes({ type, series, axis_config: { categories, x_label: across, y_label: up } }) {
  const { ticks, height } = ticksFor(series.flatMap(({ data }) => data.map(({ value }) => value)));
  const slot = 100 / categories.length;
  const marks = series.map(({ name, data }, index) => {
    const values = categories.map((category) => data.find(({ label }) => label === category).value);
    const tip = (at) => svg("title", {}, `${categories[at]}, ${name}: ${exact(values[at])}`);
    if (type === "bar") {
      const width = (0.76 * slot) / series.length;
      return values.map((value, at) => {
        const [top, bottom] = [height(Math.max(value, 0)), height(Math.min(value, 0))];
        const box = { x: slot * (at + 0.12) + width * index, y: top, width, height: bottom - top };
        return svg("rect", { class: `mark ${colour(index)}`, ...box }, tip(at));
      });
    }
    const points = values.map((value, at) => `${slot * (at + 0.5)},${height(value)}`);
    const dots = points.map((point, at) => svg("path", { class: `mark ${colour(index)}`, d: `M${point}h0` }, tip(at)));
    return [svg("polyline", { class: colour(index), points: points.join(" ") }), dots];
  });
  const rules = ticks.map((tick) => svg("line", { class: tick ? "rule" : "rule zero", x2: 100, y1: height(tick), y2: height(tick) }));
  const upright = categories.length > LEVEL_LABELS || categories.length * Math.max(...categories.map(({ length }) => length)) > 36;
  return [
    up && h("div", { class: "up" }, up),
    h(
      "div",
      { class: "plot" },
      h("ol", { class: "ticks" }, ticks.toReversed().map((tick) => h("li", {}, brief(tick)))),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, rules, marks),
      h("ol", { class: upright ? "labels upright" : "labels" }, categories.map((label) => h("li", {}, h("span", {}, label)))),
    ),
    across && h("div", { class: "across" }, across),
    series.length > 1 && drawLegend(series.map(({ name }) => name)),
  ];
}
