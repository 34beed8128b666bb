// Which rows are shown. The URL's fragment holds that, so reloading, Back and a shared link all keep it.
const PAGE_SIZE = 50;
let view;
let matches;
let isTyping = false;

const lines = () => [...document.querySelectorAll(".row")];
const isOpen = (line) => line.classList.contains("open");
const pageCount = () => Math.ceil(matches.length / PAGE_SIZE) || 1;
const withinPages = (page) => Math.min(pageCount(), Math.max(1, Math.trunc(page) || 1));

function viewInUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const status = given.get("status");
  return {
    q: given.get("q") ?? "",
    status: rows.some((row) => row.status === status) ? status : "",
    review: given.has("review"),
    incorrect: given.has("incorrect") && !byId("graded").hidden,
    page: Number(given.get("page")),
  };
}

// The letters of one search make one step of the history.
function go(changes, typed = false) {
  show({ ...view, ...changes });
  const kept = Object.entries({ ...view, page: view.page > 1 && view.page }).filter(([, value]) => value);
  const fragment = new URLSearchParams(kept).toString();
  if (fragment === location.hash.slice(1)) return;
  history[typed && isTyping ? "replaceState" : "pushState"](null, "", `#${fragment}`);
  isTyping = typed;
}

function show(wanted) {
  const isRefiltered = !view || Object.keys(view).some((name) => name !== "page" && view[name] !== wanted[name]);
  view = wanted;
  if (isRefiltered) filter();
  view.page = withinPages(view.page);
  showPage();
}

function filter() {
  if (byId("search").value !== view.q) byId("search").value = view.q;
  [byId("status").value, byId("marked").checked, byId("wrong").checked] = [view.status, view.review, view.incorrect];
  for (const button of byId("chart").children) button.setAttribute("aria-pressed", button.value === view.status);
  patterns = patternsOf(view.q);
  matches = rows.filter((row) =>
    (!view.status || row.status === view.status) && (!view.review || row.marked) &&
    (!view.incorrect || row.correct === false) && (!patterns.length || holdsAll(rowText(row), patterns)));
  document.dispatchEvent(new Event("filtered"));
}

function showRows(shown, opens) {
  byId("rows").replaceChildren();
  for (const row of shown) setOpen(byId("rows").appendChild(lineOf(row)), opens(row));
}

function showPage() {
  const first = (view.page - 1) * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  // A row opens by itself when a hit would be hidden.
  showRows(shown, (row) => Boolean(row.open) || !holdsAll(lineText(row), patterns));
  byId("count").textContent = shown.length
    ? `Rows ${number(first + 1)}–${number(first + shown.length)} of ${number(matches.length)}`
    : rows.length ? "No rows match" : "No rows";
  Object.assign(byId("page"), { value: view.page, max: pageCount() });
  byId("pages").textContent = `of ${number(pageCount())}`;
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", view.page === 1);
  byId("next").setAttribute("aria-disabled", view.page === pageCount());
  labelOpenAll();
}

function showAllForPrint() {
  showRows(matches, () => true);
  const filters = [STATUSES[view.status], view.review && "for review", view.incorrect && "incorrect", view.q && `search: ${view.q}`];
  const named = filters.filter(Boolean).join(", ");
  byId("count").textContent = named ? `${number(matches.length)} of ${number(rows.length)} rows (${named})` : "";
}

function labelOpenAll() {
  byId("all").textContent = matches.length && lines().every(isOpen) ? "Close all" : "Open all";
}

function toggle(chosen) {
  const open = !chosen.every(isOpen);
  for (const line of chosen) setOpen(line, (line.row.open = open));
  labelOpenAll();
}

function turnTo(wanted) {
  const page = withinPages(wanted);
  byId("page").value = page;
  if (page === view.page) return;
  const wasInRows = byId("rows").contains(document.activeElement);
  go({ page });
  if (wasInRows) byId("rows").querySelector("button").focus({ preventScroll: true });
  if (byId("list").getBoundingClientRect().top < 0) byId("list").scrollIntoView();
}

const KEYS = { "/": () => byId("search").focus(), n: () => turnTo(view.page + 1), p: () => turnTo(view.page - 1) };

byId("filters").oninput = (event) => {
  const [q, status, review, incorrect] = [byId("search").value, byId("status").value, byId("marked").checked, byId("wrong").checked];
  go({ q, status, review, incorrect, page: 1 }, event.target === byId("search"));
};
byId("previous").onclick = () => turnTo(view.page - 1);
byId("next").onclick = () => turnTo(view.page + 1);
byId("page").onchange = (event) => turnTo(event.target.valueAsNumber);
byId("all").onclick = () => toggle(lines());
byId("rows").onclick = ({ target }) => {
  // Selecting an answer to copy it ends in a click too.
  if (target.closest(".row") && (target.closest("button") || getSelection().isCollapsed)) toggle([target.closest(".row")]);
};
document.onkeydown = (event) => {
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  if (isCommand || !Object.hasOwn(KEYS, event.key) || event.target.matches("#search, select")) return;
  event.preventDefault();
  KEYS[event.key]();
};
addEventListener("popstate", () => {
  isTyping = false;
  show(viewInUrl());
});
addEventListener("beforeprint", showAllForPrint);
addEventListener("afterprint", showPage);
showBatch();
showFieldHeadings();
showTotals();
showChart();
show(viewInUrl());
