// Shows what a dry run found in the file, and the controls that change it.
import { byId, counted, element, words } from "../review/dom.js";
import { reworded } from "./server.js";

const { column, scope, listSheet } = byId("form").elements;

export const tickedSheets = () => [...byId("sheets").querySelectorAll(":checked")].map((box) => box.value);

export function forgetLayout() {
  byId("sheets").replaceChildren();
  byId("columns").replaceChildren();
  column.value = column.placeholder = scope.value = listSheet.value = "";
}

function sheetChoice({ name, questions, skipped }) {
  const box = element("input", { type: "checkbox", className: "form-check-input", name: "sheet", value: name });
  box.checked = !skipped;
  const about = skipped ? words("small", "", reworded(skipped)) : element("span", { className: "o-muted" }, ` ${counted(questions, "question")}`);
  return element("label", { className: "n-choice" }, box, element("span", {}, element("bdi", {}, name), about));
}

function showSheets(sheets) {
  const focused = byId("sheets").querySelector(":focus")?.value;
  byId("sheets").replaceChildren(...sheets.map(sheetChoice));
  [...byId("sheets").querySelectorAll("input")].find((box) => box.value === focused)?.focus();
}

export function showLayout({ questions, layout, notes }, options) {
  const count = counted(questions, "question");
  if (options.fill) {
    showSheets(layout.sheets);
    const filled = counted(layout.sheets.filter((sheet) => sheet.questions).length, "sheet");
    byId("read-as").replaceChildren("Read as ", element("b", {}, "a workbook to fill in"), `: ${count} on ${filled}.`);
  } else {
    byId("columns").replaceChildren(...layout.columns.map((name) => new Option(name)));
    column.placeholder = layout.question_column;
    const where = layout.columns.length > 1 ? ` in the column “${layout.question_column}”` : "";
    byId("read-as").replaceChildren("Read as ", element("b", {}, "a list of questions"), `: ${count}${where}.`);
  }
  const doubts = new Map([...notes.map((text) => [text, false]), ...layout.doubts.map(({ text, stops }) => [text, stops])]);
  byId("doubts").replaceChildren(...[...doubts].map(([text, stops]) => words("p", `o-note o-${stops ? "bad" : "warn"}`, reworded(text))));
  byId("preview-title").textContent = layout.preview.length < questions ? `The first ${layout.preview.length} questions` : "Question";
  const cell = (text) => element("td", { className: "o-cut", dir: "auto", title: text }, text);
  byId("preview").replaceChildren(...layout.preview.map(({ id, question }) => element("tr", {}, cell(id), cell(question || "(blank)"))));
  byId("cells").hidden = !options.fill;
  byId("cell-lines").textContent = layout.lines.map(reworded).join("\n");
}
