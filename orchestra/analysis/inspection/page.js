// Joins the parts. The view, the search and the selection are kept in the URL.

const VIEWS = ["records", "disk", "skipped"];
const URL_DELAY_MS = 150; // browsers refuse a page that rewrites its URL at the rate of a held key
const state = { view: "records", q: "", id: "" };
const found = { q: null, records: [], skipped: [] };
let urlTimer;

function search() {
  list.patterns = patternsOf(state.q);
  const named = recordsById.get(state.q.trim()), hits = list.patterns.length ? findRecords(list.patterns) : [];
  disk.hits = new Set(named ? [named, ...hits] : hits);
  Object.assign(found, { q: state.q, records: [...disk.hits], skipped: findSkipped(list.patterns) });
}

function show() {
  const isNewSearch = found.q !== state.q, isSkips = state.view === "skipped";
  if (isNewSearch) search();
  const shape = isSkips ? SKIPS : list.patterns.length ? HITS : TREE;
  const chosen = isSkips ? skipped.find((entry) => entry.id === state.id) : recordsById.get(state.id);
  if (chosen && shape === TREE) ancestors(chosen).forEach((above) => list.open.add(above));
  const items = isSkips ? found.skipped : shape === HITS ? found.records : [...walk(roots, (record) => list.open.has(record))];

  for (const button of byId("views").children) button.ariaPressed = button.value === state.view;
  byId("skipped-count").textContent = data.skipped ? `(${found.skipped.length.toLocaleString("en")})` : "";
  byId("count").textContent = countOf(shape, items.length);
  byId("disk").hidden = state.view !== "disk";
  showList(shape, items, chosen, isNewSearch || shape !== list.shape);
  showDetail(chosen, isSkips ? "Choose a file to see why it was skipped." : "Choose a file, a heading or a record.");
  drawDisk();
}

function countOf(shape, number) {
  if (shape === TREE) return "Arrow keys move; / searches.";
  if (shape === HITS) return counted(number, "hit") + (found.skipped.length ? `, and ${found.skipped.length} under Skipped` : "");
  if (!data.skipped) return "This scenario has no list of skipped files. `orchestra ingest` writes one.";
  if (!skipped.length) return "Nothing was skipped.";
  return `${counted(number, "file")} skipped, in whole or in part`;
}

function writeUrl(method) {
  clearTimeout(urlTimer);
  urlTimer = null;
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  if (hash !== location.hash) history[method](null, "", hash);
}

// Back undoes a click, and not each key.
function change(changes, { isStep = false } = {}) {
  if (isStep && urlTimer) writeUrl("replaceState");
  Object.assign(state, changes);
  clearTimeout(urlTimer);
  if (isStep) writeUrl("pushState");
  else urlTimer = setTimeout(writeUrl, URL_DELAY_MS, "replaceState");
  show();
}

function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  state.view = VIEWS.includes(given.get("view")) ? given.get("view") : VIEWS[0];
  state.q = byId("search").value = given.get("q") ?? "";
  state.id = given.get("id") ?? "";
  const hadFocus = byId("detail").contains(document.activeElement);
  show();
  if (hadFocus) byId("detail").focus(); // the link that had it is gone
}

function showTotals() {
  const number = (kind) => records.filter((record) => record.kind === kind).length;
  const kinds = ["file", "record"].filter(number).map((kind) => counted(number(kind), kind));
  const lapsed = records.filter((record) => record.lapse).length;
  byId("totals").textContent = [...kinds, ...(lapsed ? [`${lapsed.toLocaleString("en")} out of date`] : [])].join(" · ");
  byId("title").textContent = data.title;
  document.title = `${data.title} · Orchestra`;
}

byId("search").oninput = (event) => change({ q: event.target.value });
byId("search").onkeydown = (event) => {
  if (!["ArrowDown", "Enter"].includes(event.key) || event.isComposing || !list.items.length) return;
  event.preventDefault();
  byId("list").focus();
  change({ id: list.items[0].id }, { isStep: true });
};
byId("views").onclick = (event) => {
  const view = event.target.closest("button")?.value;
  const keepsSelection = (view === "skipped") === (state.view === "skipped");
  if (view) change({ view, id: keepsSelection ? state.id : "" }, { isStep: true });
};
byId("list").onscroll = drawRows;
byId("list").onclick = (event) => {
  const item = event.target.closest(".row")?.item;
  if (item && list.shape === TREE) toggle(item);
  if (item) change({ id: item.id }, { isStep: true });
};
byId("list").onkeydown = (event) => {
  const item = !(event.altKey || event.ctrlKey || event.metaKey) && itemAfter(event.key);
  if (!item) return;
  event.preventDefault();
  change({ id: item.id });
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
  byId("search").focus();
};
window.onhashchange = readUrl;
showTotals();
readUrl();
watchDisk((record) => change({ id: record.id }, { isStep: true }));
new ResizeObserver(drawRows).observe(byId("list"));
