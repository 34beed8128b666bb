// Saves the rows, or a filled copy of the customer's workbook.
import { byId, element, words } from "./dom.js";
import { drafts } from "./editor.js";
import { request } from "./server.js";

const note = byId("download-note");

function say(tone, ...lines) {
  note.className = `o-note o-${tone}`;
  note.replaceChildren(...lines.map((line) => words("div", "", line)));
  note.hidden = !lines.length;
}

async function download(format, name) {
  say("info", "Preparing…");
  try {
    const response = await request(`download.${format}?approved_only=${Number(byId("approved-only").checked)}`, { method: "POST" });
    const link = element("a", { href: URL.createObjectURL(await response.blob()), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    say("answered", `Downloaded ${name}.`, ...JSON.parse(response.headers.get("X-Orchestra-Notes")));
  } catch (error) {
    say("bad", `Not downloaded: ${error.message}.`);
  }
}

export function offerDownloads() {
  say("warn", ...(drafts.size ? ["Your unsaved changes are not in a download."] : []));
  byId("download-dialog").showModal();
}

for (const button of byId("download-dialog").querySelectorAll("[data-name]")) {
  const { name } = button.dataset;
  button.addEventListener("click", () => download(button.value, button.value === "filled" ? name.replace(/\.\w+$/, "-filled$&") : name));
}
