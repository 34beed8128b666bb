// Sends the file to the dashboard. A failure is an Error for the user to read.
import { byId } from "../review/dom.js";

const TOKEN = byId("new-batch").dataset.token;
// The server words its advice for programs. Here the page's own controls take the place of the API's options.
const BY_HAND = "change the workbook, or ask whoever runs this cluster to fill it with a layout file";
const ON_THIS_PAGE = [
  ["name it with `sheets`", "tick it"],
  ["leave it out with `sheets`", "untick it"],
  ["`sheets` does not name it", "it is not ticked"],
  ["name each you want with `sheets`", "name one under “Sheet”"],
  ["`sheets` picks", "“Sheet” picks"],
  ["with `column`", "under “Column of questions”"],
  [/add `scope_column` .*/g, "name it under “Column of documents”."],
  ["`scope_column`", "“Column of documents”"],
  ["`overwrite`", "“Replace answers”"],
  ["`orchestra batch` takes a plain list", "it may be a list of questions"],
  [/, or name its encoding.*/g, ""],
  [/expected - for stdin, or/g, "expected"],
  [/(save the layout with|say where they are with|describe it in|give the column `choices` in|use `sheets` or) [^`]*`layout`/g, BY_HAND],
];
export const reworded = (text) => ON_THIS_PAGE.reduce((so, [option, control]) => so.replaceAll(option, control), text);

async function request(path, options) {
  let response;
  try {
    response = await fetch(`${location.origin}/page-api/${path}`, options);
  } catch {
    throw new Error("The dashboard does not answer. Try again in a moment.");
  }
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  const cause = error?.cause ?? `The dashboard answers ${response.status}. Load this page again.`;
  throw new Error(reworded(cause));
}

function upload(path, file, options, headers) {
  const body = new FormData();
  body.append("options", JSON.stringify(options));
  body.append("file", file);
  return request(path, { method: "POST", body, headers: { "X-XSRFToken": TOKEN, ...headers } });
}

export const dryRun = (file, options) => upload("dry-runs", file, options);
export const submit = (file, options, key) => upload("batches", file, options, { "Idempotency-Key": key });

// A copy in memory, so that what starts is what was estimated, though the file be saved again meanwhile.
export async function copyOf(file) {
  const { max_body_bytes: most } = await request("scenarios");
  const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;
  if (file.size >= most) throw new Error(`${file.name} is ${megabytes(file.size)}, and the limit is ${megabytes(most)}. Split it into smaller files.`);
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    throw new Error(`${file.name} cannot be read. Choose one file, not a folder.`);
  }
}
