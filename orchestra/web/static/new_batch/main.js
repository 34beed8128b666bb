// Every change of the file or its options makes a dry run. Start submits exactly what the last one showed.
import { byId } from "../review/dom.js";
import { chosenCap, judgeCap, showEstimate } from "./cost.js";
import { forgetLayout, showLayout, tickedSheets } from "./layout.js";
import { copyOf, dryRun, submit } from "./server.js";

const form = byId("form"), fields = form.elements;
const TYPING_MS = 700;
let file = null, checked = null; // `checked` is the dry run on show, with its options
let turn = 0, typing, isStarting = false, areSheetsChosen = false;

const isWorkbook = () => /\.xls[xm]$/i.test(file?.name ?? "");
const isStopped = (found) => found.layout.doubts.some((doubt) => doubt.stops);
const typed = (name) => fields[name].value.trim() || null;
const canDefer = () => Boolean(byId("cluster").dataset.batchApi);
const say = (id, text) => Object.assign(byId(id), { textContent: text, hidden: !text });

function refreshControls() {
  const hasWorker = !document.querySelector("[data-lacks=worker]");
  byId("start").disabled = !(checked && judgeCap(checked.found.estimate, checked.options)) || isStopped(checked.found) || !hasWorker || isStarting;
  byId("start").textContent = isStarting ? "Starting…" : hasWorker ? "Start" : "Waiting for a worker";
  byId("choices").disabled = isStarting;
  byId("kinds").hidden = !isWorkbook();
  byId("fill-options").hidden = fields.kind.value !== "fill";
  byId("list-options").hidden = fields.kind.value !== "list";
  byId("sheet-option").hidden = !isWorkbook();
  byId("deferral").hidden = !(canDefer() || fields.batchApi.checked);
  byId("deadline-option").hidden = !fields.batchApi.checked;
}

// What is on show no longer holds, and neither does a dry run that is under way.
function outdate() {
  checked = null;
  clearTimeout(typing);
  say("file-problem", "");
  say("start-problem", "");
  for (const id of ["layout", "launch"]) byId(id).classList.add("n-outdated");
  refreshControls();
  return ++turn;
}

function conclude(problem = "") {
  say("reading", "");
  say("file-problem", problem);
  for (const id of ["layout", "launch"]) {
    byId(id).hidden = Boolean(problem);
    byId(id).classList.remove("n-outdated");
  }
  refreshControls();
}

async function readAs(kind) {
  const options = { scenario: fields.scenario.value, instruction: fields.instruction.value.trim(), fill: kind === "fill" };
  if (options.fill) Object.assign(options, { sheets: areSheetsChosen ? tickedSheets() : [], overwrite: fields.overwrite.checked });
  else Object.assign(options, { column: typed("column"), scope_column: typed("scope"), sheets: [typed("listSheet")].filter(Boolean) });
  if (fields.batchApi.checked) {
    if (!fields.deadline.validity.valid) return { kind, problem: "The hours to wait must be a number from 0.01 to 10,000, such as 6." };
    Object.assign(options, { batch_api: true, deadline_s: typed("deadline") && fields.deadline.valueAsNumber * 3600 });
  }
  if (options.fill && areSheetsChosen && !options.sheets.length) return { kind, problem: "Tick at least one sheet." };
  return dryRun(file, options).then((found) => ({ kind, options, found }), (error) => ({ kind, problem: error.message }));
}

// A workbook is one to fill in, unless it has no sure place for answers and does read as a list.
async function readEitherWay() {
  if (!isWorkbook()) return readAs("list");
  const toFill = await readAs("fill");
  if (toFill.found && !isStopped(toFill.found)) return toFill;
  const list = await readAs("list");
  return list.found ? list : toFill;
}

async function check() {
  if (!file || isStarting) return;
  const mine = outdate();
  say("reading", "Reading the file and working out the cost…");
  const result = await (fields.kind.value ? readAs(fields.kind.value) : readEitherWay());
  if (mine !== turn) return;
  fields.kind.value = result.kind;
  if (result.found) {
    checked = { ...result, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    showLayout(result.found, result.options);
    showEstimate(result.found.estimate, result.options);
  }
  conclude(result.problem);
}

async function choose(files) {
  if (!files.length || isStarting) return;
  const [chosen] = files, isOne = files.length === 1;
  file = null;
  areSheetsChosen = false;
  for (const box of [...fields.kind, fields.overwrite]) box.checked = false;
  forgetLayout();
  const mine = outdate();
  byId("file-name").textContent = chosen.name;
  byId("file-hint").textContent = "Drop or choose another file to replace it";
  if (!isOne) return conclude("A batch takes one file. Drop them one at a time.");
  try {
    const copy = await copyOf(chosen);
    if (mine === turn) file = copy;
  } catch (error) {
    if (mine === turn) conclude(error.message);
  }
  if (mine === turn) await check();
}

async function start() {
  const { options, key } = checked, cap = chosenCap();
  isStarting = true;
  say("start-problem", "");
  refreshControls();
  try {
    // If the reply is lost, a second click sends the same key, and gets the same batch.
    const batch = await submit(file, { ...options, max_cost: cap }, `${key}-${cap}`);
    location.assign(`/batches/${batch.id}`);
  } catch (error) {
    isStarting = false;
    say("start-problem", error.message);
    refreshControls();
  }
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target === fields.cap || target === fields.file || !file) return refreshControls();
  areSheetsChosen ||= target.name === "sheet";
  outdate();
  typing = setTimeout(check, target.type === "radio" ? 0 : TYPING_MS);
});
function takeChosen() {
  choose([...fields.file.files]);
  fields.file.value = ""; // so that the same file, once mended, can be chosen again
}
fields.file.addEventListener("change", takeChosen);
refreshControls();
takeChosen(); // one may have been chosen before this script was loaded
byId("start").addEventListener("click", start);

// The whole page takes a drop: one that missed the box would make the browser leave the page.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("n-over", name === "dragover");
    if (name === "drop") choose([...event.dataTransfer.files]);
  });
}

// live.js keeps the notes about the cluster current. Other providers mean other prices.
new MutationObserver(check).observe(byId("cluster"), { attributeFilter: ["data-providers"] });
new MutationObserver(refreshControls).observe(byId("cluster"), { attributes: true, childList: true, subtree: true });
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
