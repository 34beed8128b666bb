// What a reviewer can do to rows. Each change names the revision that they saw, and can be undone.
import { byId, confirmed, counted } from "./dom.js";
import { drafts, editor, saved } from "./editor.js";
import { open, takeMarks } from "./navigation.js";
import { clearProblem, showConflict, showProblem, tell } from "./notices.js";
import { hasAnswer, queue } from "./queue.js";
import { reviewerName } from "./reviewer.js";
import { post } from "./server.js";

const ROWS_AT_ONCE = 500;
const undoSteps = [];
let isBusy = false;

// One change at a time, under the reviewer's name.
const change = (work) => async (...args) => {
  if (isBusy) return;
  isBusy = true;
  try {
    const by = await reviewerName();
    if (by) await work(by, ...args);
  } catch (error) {
    await report(error);
  } finally {
    isBusy = false;
    byId("undo").disabled = !undoSteps.length;
  }
};

async function report(error) {
  const theirs = error.details?.conflict;
  if (!theirs) return showProblem("Not saved:", `${error.message}. What you typed is still here.`);
  if (drafts.has(theirs.index)) drafts.get(theirs.index).revision = theirs.revision;
  await open(theirs.index);
  if (editor.row) showConflict(editor.row);
}

async function send(index, decision) {
  const row = await post(`rows/${index + 1}`, decision);
  clearProblem();
  takeMarks([row.mark]);
  return row;
}

// Without a verdict, the row keeps the one that it has.
export const decide = change(async (by, verdict) => {
  if (!editor.row?.status) return;
  const before = editor.row, { index } = before, draft = drafts.get(index);
  const next = verdict && queue.shown[queue.position() + 1];
  const values = { ...editor.values(), verdict: verdict === undefined ? saved(before).verdict : verdict, by };
  const after = await send(index, values);
  const typedMeanwhile = drafts.get(index) !== draft && drafts.get(index);
  if (typedMeanwhile) typedMeanwhile.revision = after.saved_as;
  else drafts.delete(index);
  undoSteps.push({ index, revision: after.saved_as, previous: before.revision, values: saved(before), draft });
  tell(`${{ approved: "Approved", rejected: "Rejected", null: "Reopened" }[verdict] ?? "Saved"} ${before.id}.`);
  if (queue.current === index) await open(next && !typedMeanwhile ? next.index : index);
});

// Returns the [index, revision] of each row that took the verdict.
async function sendMany(rows, verdict, by, changed = []) {
  for (let at = 0; at < rows.length; at += ROWS_AT_ONCE) {
    const reply = await post("approvals", { rows: rows.slice(at, at + ROWS_AT_ONCE), approved: Boolean(verdict), by });
    changed.push(...reply.changed);
    takeMarks(reply.changed.map(([index, revision]) => [index, queue.rows[index].status, queue.rows[index].doubtful, verdict, revision]));
  }
  return changed;
}

const skipped = (count) => (count ? ` Left ${counted(count, "row")} that someone has changed.` : "");

export const approveShown = change(async (by) => {
  const rows = queue.shown.filter((row) => !row.verdict && hasAnswer(row) && !drafts.has(row.index));
  if (!rows.length) return tell("No row shown has an undecided answer.");
  const seen = rows.map((row) => [row.index, row.revision]), doubtful = rows.filter((row) => row.doubtful).length;
  byId("all-count").textContent = counted(rows.length, "answer");
  byId("all-doubtful").textContent = doubtful ? `That includes ${counted(doubtful, "row")} marked for review.` : "";
  if (!(await confirmed(byId("all-dialog")))) return;
  const approved = [];
  undoSteps.push({ rows: approved });
  await sendMany(seen, "approved", by, approved);
  tell(`Approved ${counted(approved.length, "row")}.${skipped(rows.length - approved.length)}`);
  await open(queue.position() < 0 ? queue.shown[0]?.index : queue.current);
});

// An undo is a revision too, and the step before it must not take that for someone else's.
function renumber(index, from, to) {
  for (const step of undoSteps) {
    if (step.index === index && step.revision === from) step.revision = to;
    for (const row of step.rows ?? []) if (row[0] === index && row[1] === from) row[1] = to;
  }
}

export const undo = change(async (by) => {
  const step = undoSteps.at(-1);
  if (!step) return tell("There is nothing to undo.");
  if (step.rows) {
    const undone = await sendMany(step.rows, null, by);
    undoSteps.pop();
    for (const [index, revision] of undone) renumber(index, revision - 2, revision);
    tell(`Reopened ${counted(undone.length, "row")}.${skipped(step.rows.length - undone.length)}`);
    return open(queue.current < 0 ? queue.shown[0]?.index : queue.current);
  }
  const row = await send(step.index, { ...step.values, revision: step.revision, by }).catch((error) => {
    if (error.details?.conflict) undoSteps.pop(); // refused, so it would be refused again
    throw error;
  });
  undoSteps.pop();
  renumber(step.index, step.previous, row.saved_as);
  if (step.draft && !drafts.has(step.index)) drafts.set(step.index, { ...step.draft, revision: row.saved_as });
  tell(`Undid your change to ${row.id}.`);
  await open(step.index);
});

export const askAgain = change(async () => {
  const row = editor.row;
  if (!row?.status || !(await confirmed(byId("hint-dialog")))) return;
  await post(`rows/${row.index + 1}/again`, { hint: byId("hint").value, revision: row.revision });
  drafts.delete(row.index);
  byId("hint").value = "";
  tell(`Asked ${row.id} again.`);
  await open(row.index);
});

export function discard() {
  drafts.delete(queue.current);
  return open(queue.current);
}
