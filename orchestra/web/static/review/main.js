// Ties the buttons and the keys to what they do.
import { approveShown, askAgain, decide, discard, undo } from "./decisions.js";
import { byId } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { narrow, open, start, step } from "./navigation.js";
import { showProblem } from "./notices.js";
import { askName } from "./reviewer.js";

const focus = (id) => () => byId(id).focus();
const ACTIONS = {
  approve: () => decide("approved"),
  reject: () => decide("rejected"),
  reopen: () => decide(null),
  save: () => decide(),
  next: () => step(1),
  previous: () => step(-1),
  edit: focus("answer"),
  note: focus("note"),
  search: focus("search"),
  field: () => byId("fields").querySelector("select, input, textarea")?.focus(),
  keys: () => byId("keys-dialog").showModal(),
  all: approveShown,
  again: askAgain,
  download: offerDownloads,
  name: askName,
  undo,
  discard,
};
const KEYS = {
  a: "approve", r: "reject", o: "reopen", s: "save", u: "undo", h: "again", e: "edit", f: "field", n: "note", d: "download",
  j: "next", arrowdown: "next", k: "previous", arrowup: "previous", "/": "search", "?": "keys",
};

function actionOf(event) {
  const key = event.key.toLowerCase(), isTyping = event.target.matches("input, textarea, select");
  if (event.ctrlKey || event.metaKey) return key === "enter" && "approve";
  if (isTyping || event.altKey) return;
  return event.shiftKey && key === "a" ? "all" : KEYS[key];
}

addEventListener("keydown", (event) => {
  if (event.isComposing || !event.key || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" || (event.key === "Enter" && event.target.id === "search")) return event.target.blur();
  const isDigit = /^[1-9]$/.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
  if (isDigit && !event.target.matches("input, textarea, select")) return byId("filters").children[event.key - 1]?.click();
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down moves, but decides only once.
  if (!event.repeat || action === "next" || action === "previous") ACTIONS[action]();
});

byId("review").addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]"), filter = target.closest("#filters button"), line = target.closest(".r-line");
  if (button) ACTIONS[button.dataset.action]();
  else if (filter) narrow({ filter: filter.value });
  else if (line) open(Number(line.dataset.index));
  else if (target.matches("[data-close]")) target.closest("dialog").close();
});
byId("search").addEventListener("input", ({ target }) => narrow({ search: target.value }));

if (location.hash === "#download") offerDownloads();
start().catch((error) => {
  byId("nothing").hidden = true;
  showProblem("The batch cannot be opened:", error.message);
});
