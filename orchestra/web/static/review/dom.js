// Builds elements. A string only ever becomes a text node, so nobody's text can become markup.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Somebody's words, in their own direction.
export const words = (tag, className, ...children) => element(tag, { className, dir: "auto" }, ...children);
export const badge = (tone, text) => element("span", { className: `o-badge o-${tone}` }, text);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Shows a dialog. Resolves to whether it was confirmed.
export function confirmed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
