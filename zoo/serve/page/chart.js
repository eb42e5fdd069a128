// One series as SVG: what was observed, the forecast, and the band between its outer quantiles.

const MARGIN = { top: 10, right: 12, bottom: 24 };

export function outerLevels(row) {
  const levels = Object.keys(row).filter((name) => /^q0\.\d+$/.test(name)).sort();
  return levels.length > 1 ? [levels[0], levels.at(-1)] : [];
}

export function draw(svg, history, rows) {
  const answered = new Set(rows.map((row) => row.ds));
  const actual = new Map(history.map((row) => [row.ds, row.y]));
  const later = history.findIndex((row) => answered.has(row.ds));
  const points = [...(later < 0 ? history : history.slice(0, later)), ...rows.map((row) => ({ y: actual.get(row.ds), ...row }))];
  const [low, high] = outerLevels(rows[0]);
  const values = points.flatMap((point) => [point.y, point.forecast, point[low], point[high]]).filter(Number.isFinite);
  const ticks = roundTicks(values.reduce((a, b) => Math.min(a, b), values[0] ?? 0), values.reduce((a, b) => Math.max(a, b), values[0] ?? 0));
  const labels = ticks.map((tick) => (tick && Math.abs(tick) < 1e-4 ? (+tick.toPrecision(12)).toExponential() : tick.toLocaleString("en", { maximumSignificantDigits: 14 })));

  const { width, height } = svg.getBoundingClientRect();
  const left = 14 + 7 * Math.max(...labels.map((label) => label.length));
  const x = (index) => left + ((width - left - MARGIN.right) * index) / Math.max(points.length - 1, 1);
  const y = (value) => MARGIN.top + ((height - MARGIN.top - MARGIN.bottom) * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0]);
  const add = (tag, attributes, text = "") => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
  };
  const corners = (name) => points.map((point, index) => (Number.isFinite(point[name]) ? `${x(index)},${y(point[name])}` : null));
  // A missing value breaks the line, and "h0" leaves a dot for a point that stands alone.
  const line = (name) => corners(name).map((corner, index, all) => corner && (all[index - 1] ? `L${corner}` : `M${corner}h0`)).join("");

  svg.replaceChildren();
  ticks.forEach((tick, index) => {
    add("line", { class: "rule", x1: left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) });
    add("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, labels[index]);
  });
  const last = points.length - 1;
  const marks = width > 600 ? [[0, "start"], [last >> 1, "middle"], [last, "end"]] : [[0, "start"], [last, "end"]];
  for (const [index, anchor] of marks) add("text", { x: x(index), y: height - 4, "text-anchor": anchor }, points[index].ds);
  if (low) add("polygon", { class: "band", points: [...corners(low), ...corners(high).reverse()].filter(Boolean).join(" ") });
  add("path", { class: "history", d: line("y") });
  add("path", { class: "forecast", d: line("forecast") });
  for (const [first, final] of stretches(points, (point) => point.score === null && !point.anomaly)) {
    const span = { x: x(first), width: Math.max(x(final) - x(first), 1) };
    add("rect", { class: "unjudged", ...span, y: MARGIN.top, height: y(ticks[0]) - MARGIN.top });
  }
  // A gap in the readings can be an anomaly too, and is marked on the axis.
  points.forEach((point, index) => point.anomaly && add("circle", { class: "anomaly", cx: x(index), cy: y(point.y ?? ticks[0]), r: 3.5 }));
}

/** The first and last index of each run of points that pass the test. */
function stretches(points, test) {
  const found = [];
  points.forEach((point, index) => {
    if (!test(point)) return;
    if (found.at(-1)?.[1] === index - 1) found.at(-1)[1] = index;
    else found.push([index, index]);
  });
  return found;
}

function roundTicks(least, most) {
  const span = most - least || Math.abs(most) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= span / 5);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(Math.ceil(most / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}
