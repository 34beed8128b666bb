// The counts, and the list of rows. Only the lines in view exist, so a long list is as quick as a short one.
import { byId, element, words } from "./dom.js";
import { FILTERS, queue, standing } from "./queue.js";

const LINE_PX = 68; // as in review.css
const SPARE_LINES = 6;
const list = byId("list");

function line(row, at) {
  const [tone, label] = standing(row);
  const made = element("div", { className: "r-line", role: "option", ariaSelected: row.index === queue.current },
    element("small", {}, element("span", { className: `o-dot o-${tone}` }, label), words("span", "r-id", row.id)),
    words("p", "", row.question));
  made.dataset.index = row.index;
  made.style.top = `${at * LINE_PX}px`;
  return made;
}

function drawLines() {
  const first = Math.max(Math.floor(list.scrollTop / LINE_PX) - SPARE_LINES, 0);
  const inView = queue.shown.slice(first, first + Math.ceil(list.clientHeight / LINE_PX) + 2 * SPARE_LINES);
  byId("lines").replaceChildren(...inView.map((row, at) => line(row, first + at)));
}

export function drawList() {
  const count = (filter) => queue.rows.filter(FILTERS[filter]).length;
  for (const button of byId("filters").children) {
    button.ariaPressed = button.value === queue.filter;
    button.querySelector("b").textContent = count(button.value).toLocaleString("en");
  }
  const total = queue.rows.length;
  for (const part of byId("progress").children) part.style.width = `${(100 * count(part.dataset.filter)) / total}%`;
  byId("decided").textContent = `${(total - count("undecided")).toLocaleString("en")} of ${total.toLocaleString("en")} decided`;
  byId("lines").style.height = `${queue.shown.length * LINE_PX}px`;
  drawLines();
}

export function revealCurrent() {
  const top = queue.position() * LINE_PX;
  if (top >= 0) list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * LINE_PX - list.clientHeight), top);
}

list.addEventListener("scroll", drawLines);
addEventListener("resize", drawLines);
