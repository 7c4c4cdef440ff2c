// Rules in plain words. These are made from what is enforced, not from a description that a model wrote.

import { listed } from "./format.js";

const TESTS = {
  "==": "is", "!=": "is not", ">": "is more than", ">=": "is at least", "<": "is less than", "<=": "is at most",
  in: "is one of", not_in: "is none of", contains: "contains", starts_with: "starts with", ends_with: "ends with",
  is_null: "is missing", is_not_null: "is present",
};
const ARITHMETIC = { add: "plus", sub: "minus", mul: "times", div: "divided by" };
const MASKS = { redact: "hide", keep_last_4: "show only the last four characters of", type_only: "show only the type of" };

function value(spec) {
  if (spec?.const !== undefined) return JSON.stringify(spec.const);
  if (spec?.field !== undefined) return spec.field;
  if (spec?.op === undefined) return JSON.stringify(spec);
  const args = spec.args.map(value);
  return ARITHMETIC[spec.op] ? `(${args.join(` ${ARITHMETIC[spec.op]} `)})` : `${spec.op}(${args.join(", ")})`;
}

function condition(spec, isInner) {
  const word = ["and", "or"].find((each) => spec[each]);
  if (word) {
    const text = spec[word].map((part) => condition(part, true)).join(` ${word} `);
    return isInner && spec[word].length > 1 ? `(${text})` : text;
  }
  if (spec.not) return `it is not so that (${condition(spec.not)})`;
  return [spec.field, TESTS[spec.op] ?? spec.op, !spec.op.endsWith("null") && value(spec.value)].filter(Boolean).join(" ");
}

const ACTIONS = {
  reject: ({ message }) => `refuse the call: “${message}”`,
  require_approval: ({ message }) => `ask a person first: “${message}”`,
  require_key: ({ key_concept }) => `ask for the key “${key_concept}”`,
  set_field: (action) => `set ${action.field} to ${value(action.value)}`,
  mask_field: ({ field, strategy = "redact" }) => `${MASKS[strategy]} ${field}`,
  annotate: ({ note }) => `tell the model: “${note}”`,
};

function hardRule({ trigger, condition: test, action }) {
  const tool = trigger.tool === "*" ? "any tool" : trigger.tool;
  const moment = trigger.phase === "post" ? `In the result of ${tool}` : `Before ${tool} runs`;
  return `${moment}, ${test ? `if ${condition(test)}, ` : ""}${ACTIONS[action.type](action)}${action.message || action.note ? "" : "."}`;
}

function policy(fields) {
  const masks = typeof fields === "string" ? JSON.parse(fields) : fields;
  const each = Array.isArray(masks) ? masks : Object.entries(masks).map(([field, how]) => `${field} (${how})`);
  return `The model is not shown ${listed(each)}.`;
}

/** What a rule does, as a sentence. */
export function inWords({ kind, description, spec, code, mask_fields }) {
  try {
    if (spec) return hardRule(spec);
    if (mask_fields) return policy(mask_fields);
  } catch {
    return "This rule is not well formed; see its exact form."; // anything can be written to a memory server
  }
  if (code) return "The code below decides.";
  const [, when, then] = /^WHEN: (.*)\nTHEN: (.*)$/s.exec(description) ?? [];
  if (when) return `When ${when.replace(/^when /i, "").replace(/\.$/, "")}: ${then}`;
  return description || (kind === "lock" ? "A key that a user must give." : "");
}
