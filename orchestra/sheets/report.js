"use strict";
const PAGE_SIZE = 50;
const FIELD_COLUMNS = 6;
const STATUSES = {
  answered: "Answered", not_found: "Not found", partial: "Partial",
  failed: "Failed", over_budget: "Over budget", cancelled: "Cancelled",
};
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const dollars = (value) => "$" + (value > 0 && value < 0.1 ? value.toPrecision(2) : value.toFixed(2));
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

const rows = [...document.querySelectorAll('script[type="application/json"]')].flatMap((block) => {
  block.remove();
  return JSON.parse(block.textContent);
});
const count = (test) => rows.filter(test).length;
// Each field has a column, unless there are more than fit: then one column lists a row's own.
const fieldNames = [...new Set(rows.flatMap((row) => row.fields.map(([name]) => name)))];
const sharesColumn = fieldNames.length > FIELD_COLUMNS;
let matches = rows;
let page = 1;

// Strings become text nodes here; nothing on this page is parsed as HTML.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const term = (className, name, ...value) => make("div", className, make("dt", "", name), make("dd", "", ...value));

function showTotals() {
  const total = (name, value, note = "") => byId("totals").append(term("card", name, value, make("small", "", note)));
  const unpriced = count((row) => row.cost === null);
  const graded = count((row) => row.correct !== null);
  const cost = dollars(rows.reduce((sum, row) => sum + (row.cost ?? 0), 0));
  const reused = count((row) => row.origin === "library");
  total("Questions", number(rows.length), reused ? `${number(reused)} from the library` : "");
  total("For review", number(count((row) => row.marked)));
  if (graded) total("Correct", number(count((row) => row.correct)), `of ${number(graded)} with an expected answer`);
  else total("With sources", number(count((row) => row.quotes.length)));
  if (unpriced && !rows.some((row) => row.cost)) total("Cost", "Unpriced");
  else total("Cost", cost, unpriced ? `plus ${number(unpriced)} unpriced` : "");
  byId("graded").hidden = !graded;
}

function showChart() {
  for (const [status, name] of Object.entries(STATUSES)) {
    const size = count((row) => row.status === status);
    if (!size) continue;
    const bar = make("span", `bar ${status}`);
    bar.style.width = `${(100 * size) / rows.length}%`;
    const button = make("button", "", make("span", "", name), bar, make("span", "", number(size)));
    button.value = status;
    button.onclick = () => {
      byId("status").value = byId("status").value === status ? "" : status;
      filter();
    };
    byId("chart").append(button);
    byId("status").append(new Option(name, status));
  }
}

function detail(row) {
  const cell = make("td", "");
  cell.colSpan = byId("headings").children.length;
  if (row.review.length) {
    const reasons = row.review.map((reason) => make("li", "", reason));
    cell.append(make("h2", "review", "Reasons for review"), make("ul", "", ...reasons));
  }
  cell.append(make("h2", "", row.quotes.length ? "Sources" : "No sources cited"));
  for (const [source, location, date, text] of row.quotes) {
    const caption = [location, date, source].filter(Boolean).join(" · ");
    cell.append(make("figure", "", make("blockquote", "", text && `“${text}”`), make("figcaption", "", caption)));
  }
  const facts = [...row.columns, ["Cost", row.cost === null ? "Unpriced" : dollars(row.cost)]];
  if (row.decision) facts.push(["Decision", row.decision[1]]);
  cell.append(make("dl", "", ...facts.map(([name, value]) => term("", name, value))));
  return make("tr", row.marked ? "detail marked" : "detail", cell);
}

function setOpen(line, open) {
  if (line.classList.contains("open")) line.nextSibling.remove();
  if (open) line.after(detail(line.row));
  line.row.open = open;
  line.classList.toggle("open", open);
  line.querySelector("button").setAttribute("aria-expanded", open);
}

function fieldCells(row) {
  if (sharesColumn) {
    const filled = row.fields.filter(([, value]) => value);
    return [make("td", "", make("dl", "", ...filled.map(([name, value]) => term("", name, value))))];
  }
  const values = new Map(row.fields);
  return fieldNames.map((name) => {
    const cell = make("td", "field", values.get(name) ?? "");
    cell.dataset.name = name;
    return cell;
  });
}

function showFieldHeadings() {
  const taken = [...byId("headings").children].map((heading) => fold(heading.textContent));
  const names = fieldNames.map((name) => (taken.includes(fold(name)) ? `${name} (field)` : name));
  const headings = sharesColumn ? [make("th", "", "Fields")] : names.map((name) => make("th", "field", name));
  headings.forEach((heading) => (heading.scope = "col"));
  byId("confidence").before(...headings);
  byId("headings").classList.toggle("with-fields", headings.length > 0);
}

function addLine(row) {
  const tags = [make("div", `tag ${row.status}`, STATUSES[row.status])];
  if (row.origin === "library") tags.push(make("div", "tag", "From the library"));
  if (row.decision) tags.push(make("div", "tag", row.decision[0]));
  if (row.marked) tags.push(make("div", "tag review", "For review"));
  if (row.correct === false) tags.push(make("div", "tag incorrect", "Incorrect"));
  const line = make(
    "tr", row.marked ? "row marked" : "row",
    make("td", "", row.id),
    make("td", "", make("button", "", make("span", "text", row.question))),
    make("td", "", make("div", "text", row.answer)),
    ...fieldCells(row),
    make("td", "confidence", row.confidence?.toFixed(2) ?? ""),
    make("td", "", ...tags),
  );
  line.row = row;
  line.onclick = (event) => {
    // Selecting an answer to copy it ends in a click too.
    if (event.target.closest("button") || getSelection().isCollapsed) setOpen(line, !row.open);
    labelOpenAll();
  };
  byId("rows").append(line);
  setOpen(line, Boolean(row.open));
}

const lines = () => [...document.querySelectorAll(".row")];
const anyClosed = () => lines().some((line) => !line.row.open);

function labelOpenAll() {
  byId("all").textContent = anyClosed() || !matches.length ? "Open all" : "Close all";
}

function showPage(wanted) {
  const pages = Math.ceil(matches.length / PAGE_SIZE) || 1;
  page = Math.min(pages, Math.max(1, Math.trunc(wanted) || 1));
  const first = (page - 1) * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  byId("rows").replaceChildren();
  shown.forEach(addLine);
  byId("count").textContent = shown.length
    ? `Rows ${number(first + 1)}–${number(first + shown.length)} of ${number(matches.length)}`
    : rows.length ? "No rows match" : "No rows";
  Object.assign(byId("page"), { value: page, max: pages });
  byId("pages").textContent = `of ${number(pages)}`;
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", page === 1);
  byId("next").setAttribute("aria-disabled", page === pages);
  labelOpenAll();
}

function turnTo(wanted) {
  const before = page;
  showPage(wanted);
  if (page !== before) byId("filters").scrollIntoView();
}

function searchText(row) {
  const values = [...row.columns, ...row.fields].map(([, value]) => value);
  return fold([row.id, row.question, row.answer, row.review, row.quotes, values].flat(2).join("\n"));
}

function filter() {
  const words = fold(byId("search").value).split(/\s+/).filter(Boolean);
  const [status, marked, wrong] = [byId("status").value, byId("marked").checked, byId("wrong").checked];
  matches = rows.filter((row) =>
    (!status || row.status === status) && (!marked || row.marked) && (!wrong || row.correct === false) &&
    words.every((word) => (row.text ??= searchText(row)).includes(word)));
  for (const button of byId("chart").children) button.setAttribute("aria-pressed", button.value === status);
  showPage(1);
  document.dispatchEvent(new Event("filtered"));
}

byId("filters").oninput = filter;
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
byId("page").onchange = (event) => turnTo(event.target.valueAsNumber);
byId("all").onclick = () => {
  const open = anyClosed();
  lines().forEach((line) => setOpen(line, open));
  labelOpenAll();
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
showFieldHeadings();
showTotals();
showChart();
filter();
