// Calls to the server, and the same call as a shell command.

/** The server's refusal. If the table can be read in several ways, it has an `option` and its `choices`. */
export class Refusal extends Error {
  constructor(status, { error, option, choices }) {
    super(error);
    Object.assign(this, { status, option, choices });
  }
}

/** The reply's text. Once `signal` is aborted this throws, so a late reply changes nothing. */
export async function call(path, { token, signal, body }) {
  // A header holds bytes, and the server compares those of UTF-8.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  const response = await fetch(`.${path}`, { method: body ? "POST" : "GET", headers, body, signal });
  const text = await response.text();
  signal.throwIfAborted();
  if (response.ok) return text;
  const isOurs = response.headers.get("Content-Type") === "application/json"; // and not a proxy's page
  throw new Refusal(response.status, isOurs ? JSON.parse(text) : { error: `The server answered ${response.status}.` });
}

/** A form with each table under its field's name. A table is a File, or the text of a CSV. */
export function formOf(tables) {
  const form = new FormData();
  for (const [field, table] of Object.entries(tables)) {
    form.append(field, table instanceof File ? table : new File([table], "the table"));
  }
  return form;
}

export function withQuery(path, options) {
  return Object.keys(options).length ? `${path}?${new URLSearchParams(options)}` : path;
}

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const curlQuoted = (name) => `"${name.replace(/["\\]/g, "\\$&")}"`;

/** A file is named. Text that is in no file goes into the command itself, as a here-document. */
export function curlCall(path, tables, needsToken) {
  const source = (table) => (table instanceof File ? curlQuoted(table.name) : "-");
  const command = [
    "curl -H 'Accept: text/csv'",
    ...(needsToken ? ['-H "Authorization: Bearer $ZOO_TOKEN"'] : []),
    ...Object.entries(tables).map(([field, table]) => `-F ${shellQuoted(`${field}=@${source(table)}`)}`),
    shellQuoted(new URL(`.${path}`, location).href),
  ].join(" ");
  if (tables.file instanceof File) return command;
  let end = "END";
  while (tables.file.includes(end)) end += "_";
  return `${command} <<'${end}'\n${tables.file.replace(/\n$/, "")}\n${end}`;
}
