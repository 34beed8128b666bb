// Requests to the dashboard. A failure is an Error for the reviewer to read, with the reply's JSON as `details`.
const PATIENCE_MS = 20000;
const BASE = location.origin + location.pathname;
const TOKEN = document.getElementById("review").dataset.token;

export async function request(path, options = {}) {
  let response;
  try {
    response = await fetch(`${BASE}/${path}`, { headers: { "X-XSRFToken": TOKEN }, ...options });
  } catch {
    throw new Error("the dashboard does not answer");
  }
  if (response.ok) return response;
  const details = await response.json().catch(() => ({}));
  throw Object.assign(new Error(details.problem ?? `the dashboard answers ${response.status}`), { details });
}

const json = async (path, options) => (await request(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options })).json();
export const get = (path) => json(path);
export const getPatiently = (path) => json(path, { signal: null });
export const post = (path, body) => json(path, { method: "POST", body: JSON.stringify(body) });
