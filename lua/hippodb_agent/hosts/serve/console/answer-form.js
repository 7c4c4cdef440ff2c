// Fields for the answer to a question, made from its JSON Schema. The server has the last word on what fits.

import { parse } from "./api.js";
import { el } from "./dom.js";
import { plain } from "./format.js";

/** Gives `{ element, read }`, where `read()` is the value, or undefined if the field is empty. */
export function answerField(schema, label) {
  const { type = "string", properties, description } = schema ?? {};
  const choices = schema?.enum ?? (type === "boolean" && [true, false]);
  if (properties && !choices) {
    const fields = Object.entries(properties).map(([name, inner]) => [name, answerField(inner, inner.title ?? name)]);
    return {
      element: el(".stack", fields.map(([, { element }]) => element)),
      read: () => Object.fromEntries(fields.map(([name, { read }]) => [name, read()])),
    };
  }
  const wording = (choice) => (typeof choice === "boolean" ? (choice ? "Yes" : "No") : plain(choice));
  const isNumber = type === "number" || type === "integer";
  const input = choices
    ? el("select", el("option", { value: "" }, "Choose…"), choices.map((choice, index) => el("option", { value: index }, wording(choice))))
    : el("input", { type: isNumber ? "number" : "text", step: "any", placeholder: !isNumber && type !== "string" && "JSON" });
  function read() {
    if (input.value === "") return undefined;
    if (choices) return choices[input.value];
    if (isNumber) return input.valueAsNumber;
    try {
      return type === "string" ? input.value : parse(input.value);
    } catch {
      return input.value;
    }
  }
  return { element: el("label.field", el("span", label), input, description && el("span.faint", description)), read };
}
