// Draws the page's state. Everything from a table or the server goes in as text, never as markup.
import { draw, outerLevels } from "./chart.js";

const MAX_ROWS = 500;
const STEPS_AROUND_EVENT = 60;
const TITLES = { forecast: "Forecast", detect: "Anomalies", classify: "Labels", regress: "Labels" };

export const $ = (id) => document.getElementById(id);
const make = (tag, text = "") => Object.assign(document.createElement(tag), { textContent: text });
const show = (id, visible) => $(id).toggleAttribute("hidden", !visible);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const seriesOf = (row) => (row.target == null ? `${row.unique_id}` : `${row.unique_id}: ${row.target}`);

export function knownAhead(model) {
  const covariates = model?.task === "forecast" ? model.signature.table.covariates : [];
  return covariates.filter((covariate) => covariate.role === "future").map((covariate) => covariate.name);
}

const eventsTitle = ({ rows, events }) =>
  rows.some((row) => row.score !== null) ? counted(events.length, "event") : "Too little history to judge";

/** A reply, arranged for drawing. */
export function resultOf(model, reply) {
  const timed = "ds" in (reply.rows[0] ?? {});
  const rows = Map.groupBy(reply.rows, timed ? seriesOf : () => "");
  const seriesWith = (event) => seriesOf(rows.has(seriesOf(event)) ? event : reply.rows.find((row) => row.unique_id === event.unique_id));
  const cumulative = model.signature.cumulative;
  return {
    title: reply.events ? eventsTitle(reply) : cumulative ? "Running total" : TITLES[model.task],
    fileName: `${model.name}-${TITLES[model.task].toLowerCase()}.csv`,
    timed,
    cumulative,
    rows,
    // A running total is on another scale than the readings before it.
    history: Map.groupBy(cumulative ? [] : (reply.history ?? []), seriesOf),
    events: reply.events?.map((row) => ({ row, series: seriesWith(row) })),
    notes: reply.notes,
    csv: reply.csv,
  };
}

const drawn = {};

/** Runs `job` if any of `values` has changed, so that a list keeps its scroll position and focus. */
function onChange(part, values, job) {
  if (drawn[part]?.every((value, index) => value === values[index])) return;
  drawn[part] = values;
  job();
}

export function render(state, actions) {
  const { result, series, event, error } = state;
  renderForm(state);
  $("output").setAttribute("aria-busy", Boolean(state.request));
  $("empty").textContent = state.request ? "Working…" : "The result appears here.";
  show("empty", !result && !error);
  show("error", error);
  show("result", result);
  if (error) onChange("error", [error], () => renderError(error, actions));
  if (!result) return;
  onChange("result", [result], () => renderResult(result, actions));
  onChange("series", [result, series, event, innerWidth], () => renderSeries(result, series, event));
}

function renderForm({ needsToken, models, model, text, file, future }) {
  show("token-field", needsToken);
  onChange("models", [models], () => $("model").replaceChildren(...models.map(({ name }) => new Option(name, name))));
  onChange("text", [text], () => {
    if ($("table").value !== text) $("table").value = text;
  });
  $("table").placeholder = file ? `${file.name} is sent as it is.` : "Paste a CSV, or drop a CSV or a workbook here";
  $("file-name").textContent = file?.name ?? "";
  $("future-name").textContent = future?.name ?? "";
  show("future-chosen", future);
  show("future-field", knownAhead(model).length);
  if (!model) return;
  const { id, time, targets, covariates } = model.signature.table;
  const columns = new Set([...id, ...time, ...targets, ...covariates.map((covariate) => covariate.name)]);
  const reach = model.signature.cumulative ? `, running totals over ${model.horizon} steps` : `, ${model.horizon} steps ahead`;
  $("about").textContent = `${model.model}, ${model.frequency}${model.task === "forecast" ? reach : ""}. Columns: ${[...columns].join(", ")}.`;
  $("future-about").textContent =
    `Give ${knownAhead(model).join(", ")} for the ${model.horizon} steps ahead: in a second table, or in rows with no target after each series.`;
  $("run").textContent = model.url.split("/").at(-1).replace(/^./, (letter) => letter.toUpperCase());
}

function renderError({ message, option, choices = {} }, { answer }) {
  // A refusal ends with the field to send. Where the page has a control for that, it points there instead.
  const needsPlan = message.includes("template=true");
  const advice = option ? "Which is meant?" : needsPlan && "Download the template, fill it in, and choose it as the plan.";
  $("error-text").textContent = advice ? `${message.slice(0, message.lastIndexOf(". "))}. ${advice}` : message;
  $("error").classList.toggle("question", Boolean(option));
  $("choices").replaceChildren(...Object.entries(choices).map(([value, meaning]) => button(inWords(meaning), () => answer(option, value))));
}

/** A date with its month's name, for someone who is asked which number is the month. */
function inWords(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text) ? new Date(text).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" }) : text;
}

function renderResult({ title, rows, events = [], notes, curl, files }, { showEvent }) {
  $("title").textContent = title;
  $("series").replaceChildren(...[...rows.keys()].map((name) => new Option(name, name)));
  show("series-field", rows.size > 1);
  $("notes").replaceChildren(...notes.map((note) => make("li", note)));
  $("curl").textContent = curl;
  $("copy").textContent = "Copy";
  $("curl-about").textContent = files.length ? `Run this in the folder that holds ${files.join(" and ")}.` : "";

  const listed = events.slice(0, MAX_ROWS);
  show("events-field", events.length);
  fillTable($("events"), listed.map((event) => ({ "": button("Show", () => showEvent(event)), ...event.row })));
  $("more-events").textContent = events.length > MAX_ROWS ? `The first ${MAX_ROWS} events. The download has every flagged row.` : "";
}

function renderSeries(result, series, event) {
  const all = result.rows.get(series) ?? [];
  const { charted, listed, about } = event ? aroundEvent(all, event.row) : wholeSeries(all);
  $("series").value = series;
  show("whole", event);
  show("chart", result.timed);
  if (result.timed) draw($("chart"), result.history.get(series) ?? [], charted);
  $("legend").textContent = result.timed ? legendOf(result, all) : "";
  fillTable($("rows"), listed.slice(0, MAX_ROWS), result.cumulative ? { forecast: "running total" } : {});
  const cut = listed.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${counted(listed.length, "row")}. ` : "";
  $("more").textContent = about || cut ? `${about}${cut}The download has every row.` : "";
}

function wholeSeries(rows) {
  const flagged = rows.filter((row) => row.anomaly);
  const about = flagged.length ? `${counted(flagged.length, "flagged row")} of ${rows.length.toLocaleString("en")}. ` : "";
  return { charted: rows, listed: flagged.length ? flagged : rows, about };
}

function aroundEvent(rows, { start, end }) {
  // A column of midnights is written as dates alone.
  const place = (time) => rows.findIndex((row) => (typeof time === "string" ? row.ds.startsWith(time) : row.ds === time));
  const [first, stop] = [place(start), place(end) + 1];
  return {
    charted: rows.slice(Math.max(first - STEPS_AROUND_EVENT, 0), stop + STEPS_AROUND_EVENT),
    listed: rows.slice(first, stop),
    about: `The event from ${start} to ${end}. `,
  };
}

function legendOf({ cumulative, events }, rows) {
  if (events) {
    const unjudged = rows.filter((row) => row.score === null).length;
    return `Blue is what was expected, and red marks the anomalies.${unjudged ? ` ${counted(unjudged, "point")} could not be judged, in the shaded stretches.` : ""}`;
  }
  const [low, high] = outerLevels(rows[0]).map((name) => Number(name.slice(1)));
  const band = low ? `, and the band is its ${+(100 * (high - low)).toFixed(2)}% interval` : "";
  return `The blue line is the ${cumulative ? "running total from the first step ahead" : "forecast"}${band}.`;
}

function button(text, onClick) {
  return Object.assign(make("button", text), { type: "button", onclick: onClick });
}

function fillTable(table, rows, headings = {}) {
  const columns = Object.keys(rows[0] ?? {});
  const line = (tag, values) => {
    const row = make("tr");
    for (const value of values) row.appendChild(make(tag)).append(value instanceof Node ? value : readable(value));
    return row;
  };
  table.replaceChildren(
    line("th", columns.map((name) => (Object.hasOwn(headings, name) ? headings[name] : name))),
    ...rows.map((row) => line("td", columns.map((name) => row[name]))),
  );
}

/** Three decimals, or four significant digits of a small number. */
function readable(value) {
  if (typeof value !== "number" || Number.isInteger(value)) return `${value ?? ""}`;
  return `${+(Math.abs(value) < 1 ? value.toPrecision(4) : value.toFixed(3))}`;
}
