// The list on the left. Only the rows in sight are in the document.

const SPARE_ROWS = 5;
const SNIPPET_LEAD = 25;
const LINE_CHARS = 200;
const MAX_INDENT = 12;
const list = { items: [], shape: null, chosen: null, patterns: [], open: new Set(roots) };

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

// A <bdi> takes its direction from its own text, and does not reorder its neighbours.
const isolated = (text, className = "") => make("bdi", className, ...withHits(text, list.patterns));
const joined = (nodes) => nodes.flatMap((node, at) => (at ? [" › ", node] : [node]));

function snippet(text) {
  const [first, next] = withHits(text, list.patterns);
  const hit = next && typeof first === "string" ? first.length : 0;
  const start = hit > SNIPPET_LEAD ? hit - SNIPPET_LEAD + text.slice(hit - SNIPPET_LEAD, hit).indexOf(" ") + 1 : 0;
  return (start ? "…" : "") + text.slice(start, start + LINE_CHARS);
}

function placeOf(record) {
  const parts = [record.file?.path, headingsOf(record).at(-1)?.text, record.place].filter(Boolean);
  return joined(parts.map((part) => isolated(part.slice(0, LINE_CHARS))));
}

const TREE = {
  role: "tree", rowRole: "treeitem", label: "Files, headings and records", height: 28,
  fill(row, record) {
    row.style.paddingLeft = `${0.5 + Math.min(record.level, MAX_INDENT)}rem`;
    row.ariaLevel = record.level + 1;
    row.ariaPosInSet = record.rank;
    row.ariaSetSize = (record.parent?.children ?? roots).length;
    row.append(isolated(record.name.slice(0, LINE_CHARS), `line ${record.kind}`));
    if (record.lapse) row.append(make("small", "lapsed", record.lapse));
    if (!record.children.length) return;
    row.ariaExpanded = list.open.has(record);
    row.append(make("small", "", record.below.toLocaleString("en")));
  },
};
const HITS = {
  role: "listbox", rowRole: "option", label: "Hits", height: 54,
  fill(row, record) {
    const about = record.path ? [counted(record.below, "record")] : placeOf(record);
    if (record.lapse) about.unshift(make("span", "lapsed", `${record.lapse} `));
    row.append(isolated(record.path ?? snippet(record.text), `line ${record.kind}`), make("small", "line", ...about));
  },
};
const SKIPS = {
  ...HITS, label: "Skipped files",
  fill: (row, entry) => row.append(isolated(entry.file, "line file"), make("small", "line", isolated(entry.reasons.join(" · ").slice(0, LINE_CHARS)))),
};

function drawRows() {
  const box = byId("list"), { items, shape } = list;
  const first = Math.max(0, Math.floor(box.scrollTop / shape.height) - SPARE_ROWS);
  box.removeAttribute("aria-activedescendant");
  const rows = items.slice(first, first + Math.ceil(box.clientHeight / shape.height) + 2 * SPARE_ROWS).map((item, offset) => {
    const row = make("div", "row"), at = first + offset;
    Object.assign(row, { id: `row-${at}`, item, role: shape.rowRole, ariaSelected: item === list.chosen });
    Object.assign(row, { ariaPosInSet: at + 1, ariaSetSize: items.length });
    Object.assign(row.style, { top: `${at * shape.height}px`, height: `${shape.height}px` });
    shape.fill(row, item);
    if (item === list.chosen) box.setAttribute("aria-activedescendant", row.id);
    return row;
  });
  byId("rows").replaceChildren(...rows);
}

function showList(shape, items, chosen, fromTop) {
  const box = byId("list"), top = items.indexOf(chosen) * shape.height;
  Object.assign(list, { shape, items, chosen });
  Object.assign(box, { role: shape.role, ariaLabel: shape.label });
  byId("rows").style.height = `${items.length * shape.height}px`;
  if (fromTop) box.scrollTop = top - box.clientHeight / 2;
  else if (top >= 0) box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + shape.height - box.clientHeight));
  drawRows();
}

// The item that a key leads to, if it is one of the list's keys. Left and right also close and open.
function itemAfter(key) {
  const { items, chosen, shape, open } = list;
  const at = items.indexOf(chosen), page = Math.floor(byId("list").clientHeight / shape.height);
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
  if (key in steps) return items[Math.max(0, Math.min(items.length - 1, at + steps[key]))];
  if (shape !== TREE || !chosen) return null;
  if (key === "ArrowLeft") return open.delete(chosen) && chosen.children.length ? chosen : (chosen.parent ?? chosen);
  if (key === "ArrowRight" && open.has(chosen)) return chosen.children[0] ?? chosen;
  if (!["ArrowRight", "Enter", " "].includes(key)) return null;
  toggle(chosen);
  return chosen;
}

function toggle(record) {
  if (!list.open.delete(record)) list.open.add(record);
}
