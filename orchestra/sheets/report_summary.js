// What stands above the rows.
function showBatch() {
  byId("batch").append(...summary.facts.map(([name, value]) => term("", name, make("bdi", "", value))));
  byId("notices").append(...summary.notices.map(([name, text]) => make("p", "card", make("strong", "", name), ` ${text}`)));
}

function showTotals() {
  const total = (name, value, note = "") => byId("totals").append(term("card", name, value, make("small", "", note)));
  const graded = count((row) => row.correct !== null);
  const reused = count((row) => row.origin === "library");
  const asked = summary.total > rows.length ? ` of ${number(summary.total)}` : "";
  total("Questions", number(rows.length) + asked, reused ? `${number(reused)} from the library` : "");
  total("For review", number(count((row) => row.marked)));
  if (graded) total("Correct", number(count((row) => row.correct)), `of ${number(graded)} with an expected answer`);
  else total("With sources", number(count((row) => row.quotes.length)));
  total("Cost", ...summary.cost);
  byId("graded").hidden = !graded;
}

function showChart() {
  for (const [status, name] of Object.entries(STATUSES)) {
    const size = count((row) => row.status === status);
    if (!size) continue;
    const bar = make("span", `bar ${status}`);
    bar.style.width = `${(100 * size) / rows.length}%`;
    const marked = count((row) => row.status === status && row.marked);
    if (marked && ["answered", "not_found"].includes(status)) {
      const share = Object.assign(make("span", "review"), { title: `${number(marked)} for review` });
      share.style.width = `${(100 * marked) / size}%`;
      bar.append(share);
    }
    const button = make("button", "", make("span", "", name), bar, make("span", "", number(size)));
    button.value = status;
    button.onclick = () => go({ status: view.status === status ? "" : status, page: 1 });
    byId("chart").append(button);
    byId("status").append(new Option(name, status));
  }
}
