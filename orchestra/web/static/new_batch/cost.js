// Shows the estimate, and judges the cap against it and against the operator's ceiling.
import { byId, element } from "../review/dom.js";

const { cap } = byId("form").elements;
const CEILING = cap.dataset.ceiling ? Number(cap.dataset.ceiling) : Infinity;
let isTyped = false;
cap.addEventListener("input", () => (isTyped = true));

const dollars = (amount) => `$${amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: amount < 0.1 ? 4 : 2 })}`;
const cents = (amount) => Math.max(Math.ceil(amount * 100), 1) / 100;
const figure = (name, value, remark) => element("div", {}, element("dt", {}, name), element("dd", {}, value, element("small", {}, remark)));
const duration = (seconds) => (seconds < 120 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60).toLocaleString("en")} min`);

export const chosenCap = () => (cap.disabled || cap.value === "" ? null : cap.valueAsNumber);

export function showEstimate(estimate, options) {
  const { calls, cached_calls: cached, least_cost_usd: least, most_cost_usd: most, least_seconds: seconds } = estimate;
  const other = options.batch_api ? estimate.live : estimate.batch_api;
  const figures = [
    most === null ? figure("Cost", "unknown", "the model has no price") : figure("Least cost", dollars(least), "for the prompts alone"),
    most !== null && figure("Most cost", dollars(most), "with the longest replies"),
    other && figure(options.batch_api ? "Without waiting" : "If you wait", dollars(other.most_usd), `at most, and ${dollars(other.least_usd)} at least`),
    figure("Calls", calls.toLocaleString("en"), cached ? `and ${cached.toLocaleString("en")} from the cache` : "to the model"),
    seconds >= 1 && figure("Least time", duration(seconds), "at the model's rate limit"),
  ];
  byId("figures").replaceChildren(...figures.filter(Boolean));
  byId("estimate-lines").textContent = estimate.lines.join("\n");
  cap.disabled = most === null;
  if (cap.disabled) cap.value = "";
  else if (!isTyped) cap.value = Math.min(cents(enough(estimate, options)), CEILING);
}

// To answer every question: in one wave, and at the full price if there is a deadline.
function enough(estimate, options) {
  if (!options.batch_api) return estimate.most_cost_usd;
  return Math.max(estimate.batch_api_holds_usd, options.deadline_s ? estimate.live.most_usd : estimate.most_cost_usd);
}

function verdict({ least_cost_usd: least, most_cost_usd: most, batch_api_holds_usd: holds }, options) {
  if (most === null) return ["warn", "The model has no price, so this batch has no cap."];
  if (!cap.validity.valid) return ["bad", "The cap must be a number of dollars, such as 2.50."];
  const amount = chosenCap() ?? CEILING;
  if (amount === Infinity) return ["warn", "With no cap, the batch spends whatever its questions take."];
  if (amount > CEILING) return ["bad", `That is over the ceiling: one batch may spend at most ${dollars(CEILING)} on this cluster.`];
  const wayOn = amount < CEILING ? "You can raise it afterwards and retry them." : "That is the ceiling for one batch, so consider splitting the file.";
  if (amount < least) return ["warn", `A cap of ${dollars(amount)} is under the least cost, so some questions will go unanswered. ${wayOn}`];
  if (options.batch_api && amount < holds) {
    return ["warn", `A cap under ${dollars(cents(holds))} sends the questions in several waves, each with its own wait.${amount < most ? ` Some may go unanswered. ${wayOn}` : ""}`];
  }
  if (amount < most) return ["warn", `A cap of ${dollars(amount)} is under the most cost, so some questions may go unanswered. ${wayOn}`];
  return ["", `The batch stops at ${dollars(amount)}.${CEILING < Infinity ? ` The ceiling for one batch is ${dollars(CEILING)}.` : ""}`];
}

// Says what the cap means. Returns whether a batch may start with it.
export function judgeCap(estimate, options) {
  const [tone, text] = verdict(estimate, options);
  Object.assign(byId("cap-note"), { className: tone ? `o-note o-${tone}` : "o-muted", textContent: text });
  return tone !== "bad";
}
