// The reviewer's name: the login's, or one that this browser remembers.
import { byId, confirmed } from "./dom.js";

const KEY = "orchestra-reviewer";
const login = byId("review").dataset.login;
const known = () => login || localStorage.getItem(KEY) || "";
const draw = () => (byId("reviewer").textContent = known() || "Your name");

export async function askName() {
  byId("name").value = known();
  if (await confirmed(byId("name-dialog"))) localStorage.setItem(KEY, byId("name").value.trim());
  draw();
}

// "" if they decline to give one.
export async function reviewerName() {
  if (!known()) await askName();
  return known();
}

draw();
