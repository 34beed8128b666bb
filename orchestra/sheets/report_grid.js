// Comes last, on the page of an --each-document batch.
const GRID_STEP = 100;
const gridQuestions = new Map(rows.map((row) => [row.place[1], row.question]));
let gridSize = GRID_STEP;

function choose(button, row) {
  const wasOpen = button.getAttribute("aria-expanded") === "true";
  byId("grid").querySelector('[aria-expanded="true"]')?.setAttribute("aria-expanded", false);
  button.setAttribute("aria-expanded", !wasOpen);
  byId("chosen").hidden = wasOpen;
  const answer = [make("h2", "", isolated(row.place[0]), " · ", isolated(row.question)), make("p", "text", ...answerOf(row))];
  byId("chosen").replaceChildren(...answer, ...detail(row).firstChild.childNodes);
  if (!wasOpen) byId("chosen").scrollIntoView({ block: "nearest" });
}

function square(row) {
  if (!row) return make("td", "");
  const isEmpty = !row.square;
  const text = row.square || (row.status === "answered" ? "No value" : STATUSES[row.status]);
  const button = make("button", isEmpty ? "not_found" : "", make("span", "text", ...found(text)));
  if (row.marked) button.append(make("span", "tag review", "For review"));
  button.setAttribute("aria-expanded", false);
  button.onclick = () => choose(button, row);
  return make("td", row.marked ? "marked" : "", button);
}

function gridHeading(scope, text) {
  return Object.assign(make("th", "", make("span", "text", text)), { scope, title: text });
}

function showGrid(size = gridSize) {
  const documents = new Map();
  for (const row of matches) {
    const [name, question] = row.place;
    if (!documents.has(name)) documents.set(name, new Map());
    documents.get(name).set(question, row);
  }
  const header = make("tr", "", ...["Document", ...gridQuestions.values()].map((text) => gridHeading("col", text)));
  const shown = [...documents].slice(0, size).map(([name, own]) =>
    make("tr", "", gridHeading("row", name), ...[...gridQuestions.keys()].map((id) => square(own.get(id)))));
  const table = make("table", "", make("thead", "", header), make("tbody", "", ...shown));
  table.style.minWidth = `${13 + 9 * gridQuestions.size}rem`;
  byId("squares").replaceChildren(table);
  byId("grid-count").textContent = `${number(shown.length)} of ${number(documents.size)} documents. Choose an answer to see its sources.`;
  byId("more").hidden = documents.size <= gridSize;
  byId("grid").hidden = !documents.size;
  byId("chosen").hidden = true;
}

byId("more").onclick = () => {
  gridSize += GRID_STEP;
  showGrid();
};
document.addEventListener("filtered", () => {
  gridSize = GRID_STEP;
  showGrid();
});
addEventListener("beforeprint", () => showGrid(Infinity));
addEventListener("afterprint", () => showGrid());
showGrid();
