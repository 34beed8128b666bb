"use strict";
// The data, and how a row is drawn. The other report_*.js files follow this one, in one script.
const FIELD_COLUMNS = 6;
const STATUSES = {
  answered: "Answered", not_found: "Not found", partial: "Partial",
  failed: "Failed", over_budget: "Over the cap", cancelled: "Cancelled",
};
const NOT_ASKED = { over_budget: "Not asked: the cost cap was reached.", cancelled: "Not asked: the batch was cancelled." };
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");

const blocks = [...document.querySelectorAll('script[type="application/json"]')].map((block) => {
  block.remove();
  return JSON.parse(block.textContent);
});
const summary = blocks.pop();
const rows = blocks.flat();
const count = (test) => rows.filter(test).length;
// Each field has a column, unless there are more than fit: then one column lists a row's own.
const fieldNames = [...new Set(rows.flatMap((row) => row.fields.map(([name]) => name)))];
const sharesColumn = fieldNames.length > FIELD_COLUMNS;
let patterns = []; // of the search

// Strings become text nodes here; nothing on this page is parsed as HTML.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const term = (className, name, ...value) => make("div", className, make("dt", "", name), make("dd", "", ...value));

const found = (text) => withHits(text, patterns);
const isolated = (text) => make("bdi", "", ...found(text));
const facts = (pairs) => pairs.map(([name, value]) => term("", name, ...found(value)));
const answerOf = (row) => (row.asked ? found(row.answer) : [make("i", "", NOT_ASKED[row.status])]);

const lineText = (row) => searchable(row.id, row.question, row.answer, row.fields.map(([, value]) => value));

function rowText(row) {
  const quotes = row.quotes.map((quote) => [quote.text, ...quote.place, quote.date, quote.source]);
  return (row.text ??= `${lineText(row)}\0${searchable(row.review, quotes, row.columns.map(([, value]) => value))}`);
}

function figure(quote) {
  const [before, after] = quote.around.map((text) => make("span", "around", text));
  const words = quote.text ? [before, make("q", "", ...found(quote.text)), after] : [];
  const joined = (parts, separator) => parts.flatMap((part) => [separator, part]).slice(1);
  const place = quote.place.length ? [make("span", "place", ...joined(quote.place.map(isolated), " › "))] : [];
  const caption = joined([...place, ...[quote.date, quote.source].filter(Boolean).map(isolated)], " · ");
  const element = make("figure", "", make("blockquote", "", ...words), make("figcaption", "", ...caption));
  element.dir = "auto"; // that of the quote, since <bdi> elements do not count
  return element;
}

function detail(row) {
  const cell = make("td", "");
  cell.colSpan = byId("headings").children.length;
  if (row.review.length) {
    const reasons = row.review.map((reason) => make("li", "", ...found(reason)));
    cell.append(make("h2", "review", "Reasons for review"), make("ul", "", ...reasons));
  }
  cell.append(make("h2", "", row.quotes.length ? "Sources" : "No sources cited"));
  cell.append(...row.quotes.map(figure));
  const others = [["Cost", row.cost], ...(row.decision ? [["Decision", row.decision[1]]] : [])];
  cell.append(make("dl", "", ...facts(row.columns), ...others.map(([name, value]) => term("", name, value))));
  return make("tr", row.marked ? "detail marked" : "detail", cell);
}

function setOpen(line, open) {
  if (line.classList.contains("open")) line.nextSibling.remove();
  if (open) line.after(detail(line.row));
  line.classList.toggle("open", open);
  line.querySelector("button").setAttribute("aria-expanded", open);
}

function fieldCells(row) {
  if (sharesColumn) {
    const filled = row.fields.filter(([, value]) => value);
    return [make("td", "", make("dl", "", ...facts(filled)))];
  }
  const values = new Map(row.fields);
  return fieldNames.map((name) => {
    const cell = make("td", "field", ...found(values.get(name) ?? "").filter(Boolean));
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

function lineOf(row) {
  const tags = [make("div", `tag ${row.status}`, STATUSES[row.status])];
  if (row.origin === "library") tags.push(make("div", "tag", "From the library"));
  if (row.decision) tags.push(make("div", "tag", row.decision[0]));
  if (row.marked) tags.push(make("div", "tag review", "For review"));
  if (row.correct === false) tags.push(make("div", "tag incorrect", "Incorrect"));
  const line = make(
    "tr", row.marked ? "row marked" : "row",
    make("td", "", isolated(row.id)),
    make("td", "", make("button", "", make("span", "text", ...found(row.question)))),
    make("td", "answer", make("div", "text", ...answerOf(row))),
    ...fieldCells(row),
    make("td", "confidence", row.confidence?.toFixed(2) ?? ""),
    make("td", "", ...tags),
  );
  line.row = row;
  return line;
}
