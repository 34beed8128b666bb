// Moves between rows and filters, and keeps the list current.
import { byId } from "./dom.js";
import { editor } from "./editor.js";
import { drawList, revealCurrent } from "./list.js";
import { clearProblem, showProblem } from "./notices.js";
import { queue } from "./queue.js";
import { get, getPatiently } from "./server.js";

const REFRESH_MS = 3000;
const IDLE_SHARE = 20; // a huge batch is asked for less often
let opening = 0, changes = 0;

export function redraw() {
  queue.arrange();
  drawList();
  const at = queue.position();
  byId("position").textContent = at < 0 ? "" : `${(at + 1).toLocaleString("en")} of ${queue.shown.length.toLocaleString("en")}`;
}

export function takeMarks(marks) {
  changes++;
  marks.forEach((mark) => queue.mark(mark));
  redraw();
}

export async function open(index = -1) {
  const turn = ++opening;
  queue.current = index;
  editor.row = null;
  clearProblem();
  redraw();
  revealCurrent();
  queue.keepInAddress();
  if (byId("row").contains(document.activeElement)) document.activeElement.blur();
  byId("row").inert = true;
  let row;
  try {
    row = index >= 0 && (await get(`rows/${index + 1}`));
  } catch (error) {
    if (turn === opening) showProblem("The row cannot be opened:", error.message);
  }
  if (turn !== opening) return;
  byId("row").hidden = !row;
  byId("unsaved").hidden = true;
  byId("nothing").hidden = index >= 0;
  if (!row) return;
  if (String(row.mark) !== String(queue.markOf(index))) takeMarks([row.mark]);
  byId("row").inert = false;
  editor.show(row);
  for (const pane of document.querySelectorAll(".r-pane")) pane.scrollTop = 0;
  const isScrolledAway = byId("row").getBoundingClientRect().top < 0 && document.activeElement !== byId("search");
  if (isScrolledAway) byId("row").scrollIntoView({ behavior: "instant" });
}

export function step(by) {
  const next = queue.shown[queue.position() + by] ?? (queue.position() < 0 && queue.shown[0]);
  if (next) return open(next.index);
}

export function narrow(change) {
  Object.assign(queue, change);
  queue.arrange();
  return open(queue.shown[0]?.index);
}

async function refresh() {
  const before = changes, { marks } = await get("marks");
  if (before !== changes) return; // they may be older than a save made meanwhile
  queue.rows.forEach((row) => Object.assign(row, { status: "", verdict: null }));
  takeMarks(marks);
  // Another's decision on the open row is not swapped in unseen: saving meets it as a conflict.
  if (editor.row && !editor.row.status && queue.rows[editor.row.index].status) await open(editor.row.index);
}

async function keepCurrent() {
  const started = performance.now();
  const problem = !document.hidden && (await refresh().catch((error) => error.message));
  byId("stale").hidden = !problem;
  byId("stale").textContent = problem ? `The counts may be out of date: ${problem}.` : "";
  setTimeout(keepCurrent, problem ? REFRESH_MS : Math.max(REFRESH_MS, IDLE_SHARE * (performance.now() - started)));
}

export async function start() {
  const [{ questions }, { marks }] = await Promise.all(["questions", "marks"].map(getPatiently));
  queue.setQuestions(questions);
  takeMarks(marks);
  byId("search").value = queue.search;
  setTimeout(keepCurrent, REFRESH_MS);
  byId("nothing").textContent = "No row matches this filter.";
  await open((queue.rows[queue.current] ?? queue.shown.find((row) => !row.verdict) ?? queue.shown[0])?.index);
}
