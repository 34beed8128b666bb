// The selection: its place, its dates and its text.

const PASSAGES_SHOWN = 30;

function linkTo(record, ...label) {
  const link = make("a", "", ...label);
  link.href = `#${new URLSearchParams({ view: state.view === "disk" ? "disk" : "records", id: record.id })}`;
  return link;
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value?.length);
  return make("dl", "", ...known.flatMap(([name, value]) => [make("dt", "", isolated(name)), make("dd", "", ...[value].flat())]));
}

const paragraph = (text) => make("p", "text", ...withHits(text, list.patterns));

function validity(record) {
  const days = [record.from && `from ${record.from}`, record.until && `until ${record.until}`].filter(Boolean).join(" ");
  return days && [days, make("span", "lapsed", record.lapse ? ` (${record.lapse.toLowerCase()})` : "")];
}

function passagesBelow(top) {
  const shown = [];
  for (const record of walk(top.children, () => true)) {
    if (record.kind !== "record") continue;
    if (shown.length === PASSAGES_SHOWN) return [...shown, make("small", "", `${counted(top.below - shown.length, "more record")} in the tree.`)];
    const place = placeOf(record);
    shown.push(make("div", "passage", linkTo(record, ...(place.length ? place : [isolated(record.id)])), paragraph(record.text)));
  }
  return shown;
}

function recordDetail(record) {
  const { file, kind } = record, isText = kind === "record";
  const omissions = skipped.find((entry) => entry.file === file?.path)?.reasons ?? [];
  const about = facts([
    ["File", file && [linkTo(file, isolated(file.path))]],
    ["Title", kind === "file" && [isolated(record.text)]],
    ["Heading", !record.path && joined(headingsOf(record).map((above) => linkTo(above, isolated(above.text.slice(0, LINE_CHARS)))))],
    ["Place", record.place && [isolated(record.place)]],
    ["Date", record.date ?? (isText && "Undated")],
    ["Valid", validity(record)],
    ["Holds", record.below && counted(record.below, "record")],
    ["Id", [isolated(record.id)]],
    ...Object.entries(record.meta ?? {}).map(([key, value]) => [key, [isolated(typeof value === "string" ? value : JSON.stringify(value))]]),
    ["Skipped", omissions.map((reason) => make("p", "lapsed", isolated(reason)))],
  ]);
  const own = isText ? [make("h2", "", "Record"), about, make("div", "passage", paragraph(record.text))] : [make("h2", "", isolated(record.name)), about];
  return [...own, ...passagesBelow(record)];
}

function skipDetail(entry) {
  const file = records.find((record) => record.path === entry.file);
  const read = file ? [linkTo(file, counted(file.below, "record"))] : "Nothing";
  return [make("h2", "", isolated(entry.file)), facts([["Read", read]]), ...entry.reasons.map(paragraph)];
}

function showDetail(item, hint) {
  byId("detail").replaceChildren(...(!item ? [make("small", "", hint)] : item.kind ? recordDetail(item) : skipDetail(item)));
  byId("detail").scrollTop = 0;
}
