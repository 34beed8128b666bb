// The open row. What is typed stays as a draft until it is saved, even while another row is open.
import { badge, byId, element, words } from "./dom.js";
import { drawFields } from "./fields.js";
import { queue, standing } from "./queue.js";
import { drawSources } from "./sources.js";

export const drafts = new Map(); // by index; each has the revision that it began from
let readFields;

// What the ledger holds of a row, in the form that a decision is sent in.
export function saved({ decision, answer, fields }) {
  return {
    verdict: decision?.verdict ?? null,
    answer: decision?.answer ?? answer,
    fields: { ...fields, ...decision?.fields },
    note: decision?.note ?? "",
  };
}

export function byline({ verdict, by, at }) {
  const when = new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const did = { approved: "Approved", rejected: "Rejected" }[verdict] ?? "Left undecided";
  return element("span", {}, `${did} by `, element("bdi", {}, by || "someone"), `, ${when}`);
}

export function valuesText({ answer, fields }) {
  return [answer, ...Object.entries(fields).map(([name, value]) => `${name}: ${value ?? "–"}`)].join("\n").trim();
}

function drawHeading(row) {
  const { decision } = row;
  byId("standing").replaceChildren(element("span", { className: "r-badges" },
    badge(...standing(queue.rows[row.index])),
    row.status && row.status !== "answered" && badge(row.status, row.status.replace("_", " ")),
    row.edited && badge("info", "Edited"),
    row.from_library && badge("info", "From the library"),
    words("span", "o-muted", row.id),
    row.confidence !== null && element("span", { className: "o-muted" }, `· ${Math.round(100 * row.confidence)}% confidence`)));
  byId("byline").replaceChildren(decision?.verdict ? byline(decision) : "");
  byId("question").textContent = row.question;
  byId("context").replaceChildren(...Object.entries(row.context).map(([name, text]) => words("p", "", `${name}: ${text}`)));
  byId("reasons").replaceChildren(...row.review.map((reason) => words("li", "", reason)));
  byId("trail").href = `rows/${row.index + 1}`;
}

export const editor = {
  row: null, // null while one is loading, so that no key decides a row that has not been seen

  show(row) {
    this.row = row;
    const draft = drafts.get(row.index), values = draft ?? saved(row);
    drawHeading(row);
    byId("answer").value = values.answer;
    byId("answer").placeholder = row.status ? "No answer was found. Write one, or ask again with a hint." : "Being answered…";
    byId("note").value = values.note;
    readFields = drawFields(byId("fields"), row.specs, values.fields);
    byId("original").hidden = !row.edited;
    byId("original-text").textContent = valuesText(row) || "No answer.";
    byId("unsaved").hidden = !draft;
    byId("reopen").hidden = !row.decision?.verdict;
    byId("form").disabled = !row.status;
    drawSources(row.passages);
  },

  values() {
    return drafts.get(this.row.index) ?? { ...saved(this.row), revision: this.row.revision };
  },
};

byId("form").addEventListener("input", () => {
  if (!editor.row) return;
  drafts.set(editor.row.index, { ...editor.values(), answer: byId("answer").value, fields: readFields(), note: byId("note").value });
  byId("unsaved").hidden = false;
});
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
