// A control for each typed field. The server checks the values.
import { element, words } from "./dom.js";

const INPUT_TYPES = { number: "number", integer: "number", date: "date" };

function choice(spec, value) {
  const options = spec.type === "boolean" ? [["Yes", "true"], ["No", "false"]] : spec.choices.map((text) => [text, text]);
  const isNumeric = INPUT_TYPES[spec.type] === "number";
  const isChosen = (key) => [value ?? []].flat().some((item) => (isNumeric ? Number(item) === Number(key) : String(item) === key));
  const select = element("select", { className: "form-select", multiple: spec.many }, !spec.many && new Option("–", ""),
    ...options.map(([text, key]) => new Option(text, key, false, isChosen(key))));
  return [select, () => (spec.many ? [...select.selectedOptions].map((option) => option.value) : select.value)];
}

function text(spec, value) {
  const area = element("textarea", { className: "form-control", rows: 1, value: [value ?? []].flat().join("\n") });
  if (spec.many) area.placeholder = "One to a line";
  return [area, () => (spec.many ? area.value.split("\n").filter((item) => item.trim()) : area.value)];
}

function typed(spec, value) {
  const input = element("input", { className: "form-control", type: INPUT_TYPES[spec.type], step: "any", value: value ?? "" });
  // A browser gives half a date as "", which would pass for an emptied field.
  return [input, () => (input.validity.badInput ? "?" : input.value)];
}

// Draws the controls into `parent`. Returns a function that reads their values.
export function drawFields(parent, specs, values) {
  const controls = specs.map((spec) => {
    const make = spec.choices.length || spec.type === "boolean" ? choice : spec.many || spec.type === "text" ? text : typed;
    const [control, read] = make(spec, values[spec.name]);
    const label = element("label", { title: spec.description, className: make === text ? "r-wide" : "" },
      words("span", "r-label", spec.name), Object.assign(control, { dir: "auto", ariaLabel: spec.name }));
    return { name: spec.name, label, read };
  });
  parent.replaceChildren(...controls.map(({ label }) => label));
  return () => Object.fromEntries(controls.map(({ name, read }) => [name, read()]));
}
