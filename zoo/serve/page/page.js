// The page's state, and what each control does to it. view.js draws the state.
import { Refusal, call, curlCall, formOf, withQuery } from "./server.js";
import { $, knownAhead, render, resultOf } from "./view.js";

const LARGEST_PREVIEW = 100_000; // bytes, as in preview.py

const state = {
  token: "",
  needsToken: false,
  models: [],
  model: null, // the chosen one, with its signature
  arrivals: [], // files that were chosen or dropped, and are yet to be placed: { file, field }
  file: null, // while the table is a file that has not been edited
  text: "", // the table in the box
  isExample: false,
  future: null,
  answers: {}, // the options that the user chose when the table was ambiguous
  request: null, // the AbortController of the action under way
  error: null,
  result: null,
  series: null,
  event: null,
};

function update(changes) {
  render(Object.assign(state, changes), { answer, showEvent });
}

/** Runs an action in place of any that is under way, so that the newest request wins. */
async function act(action) {
  state.request?.abort();
  const request = new AbortController();
  const ask = (path, tables) => call(path, { token: state.token, signal: request.signal, body: tables && formOf(tables) });
  update({ request, error: null });
  try {
    await connect(ask);
    await action(ask, request.signal);
  } catch (error) {
    if (!request.signal.aborted) update(failure(error));
  }
  if (!request.signal.aborted) update({ request: null });
}

function failure(error) {
  if (error.status !== 401) return { error, result: null };
  const message = state.token ? "That token is wrong." : "Enter this server's token.";
  return { error: new Error(message), result: null, needsToken: true };
}

const pathOf = (name) => `/models/${encodeURIComponent(name)}`;

async function connect(ask) {
  if (!state.models.length) update({ models: JSON.parse(await ask("/models")).models });
  const { name } = state.models[$("model").selectedIndex];
  if (state.model?.name !== name) update({ model: JSON.parse(await ask(pathOf(name))) });
}

/** Puts each new file in the box or among the known-ahead values, as the server says. */
async function placeArrivals(ask, signal) {
  while (state.arrivals.length) {
    const [arrival, ...later] = state.arrivals;
    // A copy, since a browser cannot read a file again once it has changed on disk.
    const content = await arrival.file.arrayBuffer().catch(() => null);
    signal.throwIfAborted();
    if (!content) {
      update({ arrivals: later });
      throw new Error(`Cannot read ${arrival.file.name}. Choose it again.`);
    }
    const file = new File([content], arrival.file.name);
    const { field, text } = arrival.field ? arrival : await preview(ask, file);
    update({ ...(field === "future" ? { future: file } : { ...newTable(text ?? ""), file }), arrivals: later });
  }
}

async function preview(ask, file) {
  if (file.size > LARGEST_PREVIEW && !knownAhead(state.model).length) return {};
  try {
    return JSON.parse(await ask(`${pathOf(state.model.name)}/preview`, { file }));
  } catch (error) {
    if (error instanceof Refusal) return {}; // The request for its forecast will say what is wrong.
    throw error;
  }
}

const newTable = (text) => ({ text, file: null, isExample: false, answers: {}, arrivals: [] });
const hasTable = () => Boolean(state.file || state.text.trim());

function tables() {
  if (!hasTable()) throw new Error("Paste a table, or choose its file.");
  const file = state.file ?? state.text;
  return state.future && knownAhead(state.model).length ? { file, future: state.future } : { file };
}

async function run(ask, signal) {
  await placeArrivals(ask, signal);
  const { model, answers } = state;
  const sent = tables();
  const history = model.task === "forecast" ? Math.max(4 * model.horizon, 48) : 0;
  const reply = JSON.parse(await ask(withQuery(model.url, { ...answers, history, csv: true }), sent));
  const result = {
    ...resultOf(model, reply),
    curl: curlCall(withQuery(model.url, answers), sent, state.needsToken),
    files: Object.values(sent).filter((table) => table instanceof File).map((file) => file.name),
  };
  update({ result, series: result.rows.keys().next().value, event: null });
}

async function runExample(ask, signal) {
  update({ ...newTable(await ask(`${pathOf(state.model.name)}/example.csv`)), isExample: true, future: null });
  await run(ask, signal);
}

/** After a change of model or token. */
async function runAgain(ask, signal) {
  if (state.isExample && !state.arrivals.length) await runExample(ask, signal);
  else if (hasTable() || state.arrivals.length) await run(ask, signal);
}

function take(files, field) {
  if (!files.length) return;
  update({ arrivals: [...state.arrivals, ...[...files].map((file) => ({ file, field }))], result: null });
  act(run);
}

function answer(option, value) {
  update({ answers: { ...state.answers, [option]: value } });
  act(run);
}

function showEvent(event) {
  update({ event, series: event.series });
}

function save(text, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([text])), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveTemplate(ask, signal) {
  await placeArrivals(ask, signal);
  const path = withQuery(state.model.url, { ...state.answers, template: true, csv: true });
  save(JSON.parse(await ask(path, { file: tables().file })).csv, `${state.model.name}-template.csv`);
}

async function copy() {
  getSelection().selectAllChildren($("curl"));
  // Over plain HTTP from another machine, browsers offer only the older command.
  if (navigator.clipboard) await navigator.clipboard.writeText(state.result.curl);
  else if (!document.execCommand("copy")) return;
  $("copy").textContent = "Copied";
}

/** The token alone, from a pasted `"Bearer TOKEN"`. */
function bareToken(typed) {
  const unquoted = (text) => text.trim().replace(/^["'“‘](.*)["'”’]$/, "$1").trim();
  return unquoted(unquoted(typed).replace(/^(authorization:\s*)?bearer\s+/i, ""));
}

const on = (id, type, listener) => $(id).addEventListener(type, listener);

on("form", "submit", (event) => {
  event.preventDefault();
  act(document.activeElement === $("token") ? runAgain : run);
});
on("token", "input", () => update({ token: bareToken($("token").value) }));
on("token", "change", () => {
  // A click that is under way connects by itself, and would miss its button if the form grew first.
  if (!document.querySelector("button:active, .button:active, a:active")) act(runAgain);
});
on("model", "change", () => {
  update({ result: null, answers: {} });
  act(runAgain);
});
on("table", "input", () => {
  state.request?.abort();
  update({ ...newTable($("table").value), request: null });
});
for (const id of ["file", "future"]) {
  on(id, "change", () => {
    take($(id).files, id === "future" ? id : undefined);
    $(id).value = ""; // so that choosing the same file again is a change
  });
}
on("remove-future", "click", () => {
  update({ future: null, result: null });
  act(runAgain);
});
on("example", "click", () => act(runExample));
on("template", "click", () => act(saveTemplate));
on("download", "click", () => save(state.result.csv, state.result.fileName));
on("copy", "click", copy);
on("series", "change", () => update({ series: $("series").value, event: null }));
on("whole", "click", () => update({ event: null }));
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    if (!state.needsToken) return;
    event.preventDefault(); // A plain link cannot carry the token.
    const name = link.getAttribute("href");
    act(async (ask) => save(await ask(`/${name}`), name));
  });
}
addEventListener("resize", () => update({}));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  take(event.dataTransfer.files, $("future-field").contains(event.target) ? "future" : undefined);
});
act(runAgain);
