// Keeps #live current by fetching the page again. Only what differs is touched, so focus and selections survive.
"use strict";

const REFRESH_MS = 1000;
const PATIENCE_MS = 15000;
const SETTLE_MS = 1000;
const live = document.getElementById("live");
const stale = document.getElementById("stale");
const refused = document.getElementById("refused");
let isActing = false;
let refusedAction = null;
let latestRefresh = 0;

class LoginNeeded extends Error {}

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

// Returns the reply and its page. An error's message says why there is none.
async function ask(path, options = {}) {
  let response, text;
  try {
    response = await fetch(location.origin + path, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    text = await response.text();
  } catch {
    throw new Error("Flower does not answer");
  }
  if (response.status === 401) throw new LoginNeeded("The login is no longer accepted");
  return { response, page: new DOMParser().parseFromString(text, "text/html") };
}

const problemOf = ({ response, page }) =>
  new Error(page.getElementById("problem")?.textContent ?? `Flower replied with HTTP ${response.status}`);

function lockButtons(within) {
  for (const button of within.querySelectorAll("form[method=post] button")) button.ariaDisabled = isActing ? "true" : null;
}

// Returns what kept the page from being refreshed, if anything did.
async function refresh() {
  const turn = ++latestRefresh;
  try {
    const reply = await ask(location.pathname + location.search);
    const fresh = reply.page.getElementById("live");
    if (!fresh || (reply.response.status === 503 && !document.getElementById("problem"))) return problemOf(reply);
    if (turn !== latestRefresh) return; // it may be from before an action
    lockButtons(fresh);
    patch(live, fresh);
    if (![...live.querySelectorAll("form")].some((form) => form.getAttribute("action") === refusedAction)) refused.hidden = true;
  } catch (problem) {
    return problem;
  }
}

async function keepCurrent() {
  if (!document.hidden) {
    const problem = await refresh();
    const notice = problem ? `${problem.message}. What follows is the last known state. ` : "";
    stale.hidden = !problem;
    if (stale.textContent !== notice) stale.textContent = notice;
    // Each further request would open the browser's login box again.
    if (problem instanceof LoginNeeded) return stale.append(document.getElementById("log-in").content);
  }
  setTimeout(keepCurrent, REFRESH_MS);
}

async function act(form) {
  const action = form.getAttribute("action"), { failure } = form.dataset;
  refused.hidden = true;
  try {
    const reply = await ask(action, { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" });
    if (reply.response.type !== "opaqueredirect") throw problemOf(reply);
    await refresh();
  } catch (problem) {
    refusedAction = action;
    refused.textContent = `${failure}. At ${new Date().toISOString().slice(11, 19)} UTC: ${problem.message}.`;
    refused.hidden = false;
  }
}

// Resume takes the place of Pause, so the buttons stay locked for longer than a double click lasts.
live.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (isActing || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  isActing = true;
  lockButtons(live);
  await act(form);
  setTimeout(() => {
    isActing = false;
    lockButtons(live);
  }, SETTLE_MS);
});
stale.addEventListener("click", (event) => event.target.matches("button") && location.reload());
setTimeout(keepCurrent, REFRESH_MS);
