// `hippo serve` on a copy of the test agents, with two users, an operator and the stand-in model.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { startModel } from "./model.mjs";

export const KEYS = { ann: "ann-key-0123456789", bob: "bob-key-0123456789", kim: "kim-key-0123456789" };

const MODE = process.env.CONSOLE_MODE;

/** Starts a program, and waits for it to print what `ready` matches, which is usually its URL. */
async function launch(args, env, { program = process.env.HIPPO, ready = /http:\/\/[\d.:]+/ } = {}) {
  const child = spawn(program, args, { env });
  const exit = once(child, "exit");
  let printed = "";
  const url = await new Promise((resolve, reject) => {
    for (const output of [child.stdout, child.stderr]) output.on("data", (bytes) => ready.test(printed += bytes) && resolve(ready.exec(printed)[0]));
    exit.then(() => reject(new Error(printed)), reject);
  });
  return { url, pid: child.pid, printed: () => printed, kill: () => (child.kill("SIGKILL"), exit) };
}

export async function startSite(settings = {}) {
  const folder = mkdtempSync(`${tmpdir()}/hippo-console-`);
  cpSync(new URL("../agents", import.meta.url), folder, { recursive: true });
  const model = await startModel();
  const memory = MODE ? await launch(["memory", "serve", "--data", `${folder}/memory`, "--listen", "127.0.0.1:0"], {}) : undefined;
  const nats = MODE === "--workers" ? await launch(["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", `${folder}/jetstream`],
    { PATH: `${process.env.PATH}:/usr/sbin` }, { program: "nats-server", ready: /127\.0\.0\.1:\d+/ }) : undefined;
  const env = {
    MODEL: "openai/gpt-5-mini",
    LLM_API_KEY: "test-key",
    LLM_BASE_URL: model.url,
    BANK_URL: model.url,
    HIPPODB_URL: memory?.url,
    WORKER_NATS_URL: nats && `nats://${nats.url}`,
    SERVE_USER_KEYS: `ann:${KEYS.ann},bob:${KEYS.bob}`,
    SERVE_OPERATOR_KEYS: `kim:${KEYS.kim}`,
    ...settings,
  };
  const agents = [`${folder}/desk`, `${folder}/depot`];
  const workers = await Promise.all((nats ? agents : []).map((agent) => launch(["worker", agent, "--watch"], env, { ready: /\n/ })));
  let server;
  const site = {
    folder,
    model,
    env,
    async start() {
      server = await launch(["serve", ...agents, "--listen", new URL(site.url ?? "http://127.0.0.1:0").host, ...(nats ? ["--workers"] : [])], env);
      site.url = server.url;
    },
    kill: () => server.kill(),
    printed: () => server.printed(),
    /** The CPU time that the server has used, in milliseconds. */
    cpuMs() {
      const fields = readFileSync(`/proc/${server.pid}/stat`, "utf8").split(" ");
      return 10 * (Number(fields[13]) + Number(fields[14]));
    },
    async close() {
      await Promise.all([server, memory, nats, ...workers].map((child) => child?.kill()));
      model.close();
      rmSync(folder, { recursive: true });
    },
    /** Calls the API of the agent "desk" as the operator. */
    async api(method, path, body) {
      const headers = { authorization: `Bearer ${KEYS.kim}` };
      const response = await fetch(`${site.url}/api/agents/desk/${path}`, { method, headers, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
      return response.json();
    },
    say: (user, conversation, text) => site.api("POST", `conversations/${conversation}/messages`, { user, text }),
    /** Writes to a user's memory: each call is `[operation, arguments]`. */
    remember(user, ...calls) {
      writeFileSync(`${folder}/calls.json`, JSON.stringify(calls));
      execFileSync(process.env.HIPPO, ["lua", new URL("remember.lua", import.meta.url).pathname, `${folder}/desk`, user, `${folder}/calls.json`], { env });
    },
  };
  await site.start();
  return site;
}
