// What the page tells the reviewer: what was done, and what was not.
import { byId, element, words } from "./dom.js";
import { byline, saved, valuesText } from "./editor.js";

export function tell(text) {
  byId("done").textContent = text;
}

export function clearProblem() {
  byId("trouble").hidden = true;
}

export function showProblem(heading, ...details) {
  tell("");
  byId("trouble").replaceChildren(element("strong", {}, heading), ...details.filter(Boolean));
  byId("trouble").hidden = false;
}

export function showConflict(row) {
  const theirs = saved(row);
  showProblem("Not saved: this row has changed.", row.decision && byline(row.decision),
    words("blockquote", "", valuesText(theirs), theirs.note && `\nNote: ${theirs.note}`),
    "Decide again to replace this, or discard your changes to keep it.");
}
