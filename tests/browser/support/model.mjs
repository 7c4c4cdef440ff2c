// A stand-in for a provider with OpenAI's chat API, and for the bank that pays refunds.

import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";

const USAGE = { prompt_tokens: 1840, completion_tokens: 46, prompt_tokens_details: { cached_tokens: 1024 } };
const refund = (id) => ["order_refund", { id, amount: 900 }];
const ruleOf = (more) => ["memory_learn_rule", { tools: ["order_refund"], ...more }];

const COMPILED_RULE = JSON.stringify({
  rule: {
    id: "small_refunds",
    trigger: { tool: "order_refund", phase: "gate" },
    condition: { op: "<", field: "amount", value: 5 },
    action: { type: "reject", message: "Too small to refund." },
  },
  dry_run_cases: [{ payload: { amount: 1 }, expected_matched: true }, { payload: { amount: 9 }, expected_matched: false }],
});

/** What the model does with a message: the calls of its first round, and then its reply. */
const SCRIPTS = [
  [/where is order (\d+)/i, (id) => [[["order_get", { id }]], `Order **${id}**, the espresso machine, is late. It is now due on Friday.`]],
  [/refund (?:order )?(void|\d+(?: and \d+)?)/i, (ids) => [ids.split(" and ").map(refund), "That is settled."]],
  [/my (\w+) is (?:now )?([\w -]+)/i, (attribute, value) =>
    [[["memory_remember", { label: "Home", type: "PLACE", facts: [{ attribute, value }] }]], "I will remember that."]],
  [/book a delivery/i, () => [[["delivery_book", {}]], "It is booked."]],
  [/can I return/i, () => [[["knowledge_search", { query: "returned machine" }]], "Yes, within thirty days (returns.md)."]],
  [/always apologise/i, () => [[ruleOf({ label: "Apologise", when: "a refund is made", then: "apologise first" })], "I will."]],
  [/forbid small/i, () =>
    [[ruleOf({ label: "Small refunds", when: "a refund is under 5", then: "refuse it", enforcement: "hard" })], "I have proposed it."]],
  [/echo:\s*(.*)/is, (text) => [[], text]],
];

function stepFor({ messages, tools }) {
  if (!tools) return { text: COMPILED_RULE };
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const { content } = messages[asked];
  const said = (content.map?.(({ text }) => text ?? "").join("") ?? content).split(/<\/(?:recalled|attachment)>/).at(-1);
  const [pattern, script] = SCRIPTS.find(([each]) => each.test(said)) ?? [/$/, () => [[], "Noted."]];
  const [calls, text] = script(...pattern.exec(said).slice(1));
  return asked === messages.length - 1 && calls.length ? { calls } : { text };
}

/**
 * `model.failure` is a status that it answers with, and `model.hold()` stops each reply after its first word until the
 * function that it returns is called. `model.paid` lists the refunds, and the bank refuses the order "void".
 */
export async function startModel() {
  let serial = 0;
  const model = { requests: [], paid: [], failure: undefined, held: undefined };
  model.hold = () => {
    let release;
    model.held = new Promise((resolve) => (release = resolve));
    return release;
  };

  async function answer(request, response) {
    const body = JSON.parse(await readText(request));
    const json = (status, value) => response.writeHead(status, { "content-type": "application/json", "retry-after": "0" }).end(JSON.stringify(value));
    if (request.url === "/refunds") {
      return body.id === "void" ? json(422, { error: "That order was never paid for." }) : json(200, { receipt: model.paid.push(body.id) });
    }
    model.requests.push(body);
    if (model.failure) return json(model.failure, { error: { message: `The stand-in answers ${model.failure}.` } });
    const { text, calls } = stepFor(body);
    if (!body.stream) return json(200, { choices: [{ message: { role: "assistant", content: text }, finish_reason: "stop" }], usage: USAGE });
    const send = (delta, finish_reason, usage) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const content of text?.match(/\s*\S+\s*/g) ?? []) {
      send({ content });
      await model.held;
    }
    calls?.forEach(([name, args], index) =>
      send({ tool_calls: [{ index, id: `call_${++serial}`, type: "function", function: { name, arguments: JSON.stringify(args) } }] }));
    send({}, calls ? "tool_calls" : "stop", USAGE);
    response.end("data: [DONE]\n\n");
  }

  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  model.url = `http://127.0.0.1:${server.address().port}`;
  model.close = () => server.close().closeAllConnections();
  return model;
}
