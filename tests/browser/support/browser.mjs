// One Chromium for all the tests, each of which gets a server and tabs of its own.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { KEYS, startSite } from "./site.mjs";

const { chromium } = createRequire(import.meta.url)("playwright-core");

const PATIENCE_MS = Number(process.env.CONSOLE_PATIENCE_MS ?? 20000);
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

let browser;
let unfinished = 0;

/** Waits until `holds()` is true. */
export async function until(holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds());) {
    assert.ok(Date.now() < deadline, `never true: ${holds}`);
    await new Promise((resolve) => setTimeout(resolve, 15));
  }
}

/** A page, with the steps that most tests take. */
function equip(page, site, faults) {
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => /^(data|blob):/.test(request.url()) || request.url().startsWith(site.url) || faults.push(request.url()));
  const shown = (text, within) => (within ?? page).getByText(text).filter({ visible: true });
  return Object.assign(page, {
    visit: (address) => page.goto(`${site.url}/#/${address}`),
    see: (text, within) => until(async () => await shown(text, within).count() > 0).catch(() => assert.fail(`never saw ${text}`)),
    lose: (text, within) => until(async () => await shown(text, within).count() === 0).catch(() => assert.fail(`still see ${text}`)),
    button: (name, within) => (within ?? page).getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name }).first(),
    dialog: page.locator("dialog"),
    transcript: page.locator(".transcript"),
    async send(text) {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    },
    /** Waits for a conversation to have this many stored turns and none running. */
    settle: (turns) => until(async () => await page.locator("[data-turn]").count() === turns && await page.locator(".turn").count() === turns),
    /** Holds back the next request whose URL matches, until the function that it gives is called. */
    async stall(url) {
      let release;
      const released = new Promise((resolve) => (release = resolve));
      await page.route(url, (route) => released.then(() => route.continue()), { times: 1 });
      return release;
    },
    /** Another tab of the same browser. */
    async twin() {
      const tab = equip(await page.context().newPage(), site, faults);
      await tab.goto(page.url());
      return tab;
    },
    shoot: (name) => page.screenshot({ path: `${process.env.SHOTS}/${name}.png`, animations: "disabled", caret: "hide" }),
  });
}

/**
 * A test. `run` is given the `site`, its `model`, and `open(who, address, options)`, which opens a browser in which
 * `who` has signed in. An error in a page, or a request to any other host, fails the test.
 */
export function check(name, run, settings) {
  if (!new RegExp(process.env.CONSOLE_ONLY ?? "").test(name)) return;
  unfinished++;
  test(name, async () => {
    browser ??= await chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS });
    const [site, contexts, faults] = [await startSite(settings), [], []];
    async function open(who, address = "", options = {}) {
      const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", timezoneId: "Europe/Paris", ...options });
      contexts.push(context);
      const page = equip(await context.newPage(), site, faults);
      if (who) await page.addInitScript((key) => window.name || sessionStorage.setItem("key", JSON.stringify((window.name = key))), KEYS[who]);
      await page.visit(address);
      return page;
    }
    try {
      await run({ site, model: site.model, open });
      assert.deepEqual(faults, []);
    } catch (error) {
      for (const [index, page] of contexts.flatMap((context) => context.pages()).entries()) await page.shoot(`failed-${name.slice(0, 20)}-${index}`);
      console.error([...faults, site.printed()].join("\n"));
      throw error;
    } finally {
      await Promise.all([...contexts.map((context) => context.close()), site.close()]);
      if (--unfinished === 0) await browser.close();
    }
  });
}
