// The records as a tree, and the search over them.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(document.querySelector('script[type="application/json"]').textContent);
const records = data.records;
const recordsById = new Map(records.map((record) => [record.id, record]));
const skipped = (data.skipped ?? []).map((entry, at) => ({ ...entry, id: `${at + 1}` }));
const roots = [];

for (const record of records) {
  const parent = (record.parent = records[record.parent]);
  record.children = [];
  record.level = parent ? parent.level + 1 : 0;
  record.file = record.kind === "file" ? record : parent?.file;
  record.name = record.path?.split("/").findLast(Boolean) ?? record.text;
  record.rank = (parent?.children ?? roots).push(record);
  record.below = record.leaves = 0;
}
for (const record of records.toReversed()) {
  record.leaves ||= 1;
  if (!record.parent) continue;
  record.parent.leaves += record.leaves;
  record.parent.below += record.below + (record.kind === "record");
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function ancestors(record) {
  const above = [];
  while ((record = record.parent)) above.push(record);
  return above.reverse();
}

// Those below the file, or below the root where there is no file.
const headingsOf = (record) => ancestors(record).filter((above) => above.level > (record.file?.level ?? 0));

// Depth first, into the records that `enters` accepts.
function* walk(tops, enters) {
  for (const stack = tops.toReversed(); stack.length; ) {
    const record = stack.pop();
    yield record;
    if (enters(record)) record.children.toReversed().forEach((child) => stack.push(child));
  }
}

const foldedText = (record) => (record.folded ??= searchable(record.text, record.path, record.place));

// Each pattern must be in a record, or in its file's name or title. Files come first, then records that hold them all.
function findRecords(patterns) {
  const files = [], whole = [], inFile = [];
  for (const record of records) {
    const lacking = patterns.filter((pattern) => foldedText(record).search(pattern) < 0);
    if (!lacking.length) (record.path ? files : whole).push(record);
    else if (record.file && holdsAll(foldedText(record.file), lacking)) inFile.push(record);
  }
  return [...files, ...whole, ...inFile];
}

const findSkipped = (patterns) => skipped.filter((entry) => holdsAll((entry.folded ??= searchable(entry.file, entry.reasons)), patterns));
