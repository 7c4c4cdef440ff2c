// One short turn with a real model. scripts/check-console --live URL runs it.

import assert from "node:assert/strict";
import { check } from "./support/browser.mjs";

const PATIENCE_MS = 600000;

check("a real model's reply streams in, is there after a reload, and can be inspected", async ({ open }) => {
  const page = await open("kim", "chat?agent=depot&user=ann");
  await page.send("Say hello in five words. /no_think");
  await page.locator("[data-turn], .problem").first().waitFor({ timeout: PATIENCE_MS });
  assert.deepEqual(await page.locator(".problem").allTextContents(), []);
  await page.reload();
  assert.match(await page.locator(".markdown").last().textContent(), /\w/);
  await page.button("Inspect").click();
  await page.getByText("Round 1").click();
  await page.see("You run the depot.");
  await page.see(/[1-9][\d,]* in/);
  await page.shoot("live");
}, {
  MODEL: process.env.MODEL ?? "openai/local",
  LLM_BASE_URL: process.env.CONSOLE_LIVE_URL,
  LLM_API_KEY: process.env.LLM_API_KEY,
  LLM_MAX_OUTPUT_TOKENS: "64",
});
