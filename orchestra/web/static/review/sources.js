// The passages that an answer quotes, with each quote highlighted.
import { byId, counted, element, words } from "./dom.js";

const trail = (headings) =>
  element("span", {}, ...headings.split(" › ").flatMap((part) => [" › ", element("bdi", {}, part)]).slice(1));

function passage({ file, headings, date, pieces }) {
  return element("figure", { className: "r-source" },
    element("figcaption", {}, words("strong", "", file), date && element("time", {}, date), headings && trail(headings)),
    words("blockquote", "", ...pieces.map(([text, isQuoted]) => (isQuoted ? element("mark", {}, text) : text))));
}

export function drawSources(passages) {
  byId("source-count").textContent = passages.length ? counted(passages.length, "passage") : "";
  const none = element("p", { className: "r-empty" }, "No passage is quoted for this row.");
  byId("passages").replaceChildren(...(passages.length ? passages.map(passage) : [none]));
  for (const quote of byId("passages").querySelectorAll("blockquote")) {
    quote.scrollTop = (quote.querySelector("mark")?.offsetTop ?? 0) - quote.clientHeight / 3;
  }
}
