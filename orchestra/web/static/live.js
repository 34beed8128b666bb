// Keeps #live current by fetching the page again. Only what differs is touched, so focus and selections survive.
"use strict";

const REFRESH_MS = 1000;
const PATIENCE_MS = 15000;
const live = document.getElementById("live");
const stale = document.getElementById("stale");

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  // A button must not come to act on another batch while the pointer is on it.
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id || !shown.attributes) return shown.replaceWith(fresh);
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const old = [...shown.childNodes], wanted = [...fresh.childNodes];
  wanted.forEach((child, at) => (old[at] ? patch(old[at], child) : shown.append(child)));
  old.slice(wanted.length).forEach((child) => child.remove());
}

// Returns why the page could not be refreshed, if it could not.
async function refresh() {
  try {
    const url = location.origin + location.pathname + location.search;
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 503 && !document.getElementById("problem")) return page.getElementById("problem").textContent;
    patch(live, page.getElementById("live"));
  } catch {
    return "Flower does not answer";
  }
}

async function keepCurrent() {
  if (!document.hidden) {
    const problem = await refresh();
    stale.hidden = !problem;
    stale.textContent = problem ? `${problem}. What follows is the last known state.` : "";
  }
  setTimeout(keepCurrent, REFRESH_MS);
}

live.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
// A refused action is shown at the action's own address, which cannot be fetched.
if (!/\/(pause|resume|cancel|probe)$/.test(location.pathname)) setTimeout(keepCurrent, REFRESH_MS);
