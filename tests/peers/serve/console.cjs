// Uses the console in headless Chromium, against the server of rig.lua. Screenshots go to the folder in $SHOTS.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

const { URL: url, KEY, AGENT, CHROMIUM, SHOTS } = process.env;
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

let page;
const shot = (name) => page.screenshot({ path: `${SHOTS}/${name}.png` });
const see = (text, within = page) => within.getByText(text).first().waitFor();
const button = (name) => page.getByRole("button", { name, exact: true });
const tab = (name) => page.getByRole("tab", { name }).click();
const lastTurn = () => page.locator(".turn").last();
const idle = () => page.locator(".turn[aria-busy]").waitFor({ state: "detached" });

async function say(text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

async function startAfresh() {
  await button("New conversation").click();
  await see("Say something");
}

const checks = {
  async "takes the key from its link, and out of the address bar"() {
    await page.goto(`${url}/#key=${KEY}`);
    await page.getByRole("tab", { name: "Approvals" }).waitFor();
    assert.equal(page.url(), `${url}/`);
    await see("Say something");
  },

  async "shows each round's tools, tokens, cost and masking"() {
    await say("Which of my orders are late? Write to pat@example.com");
    await see(/^2 rounds · .* · 3,772 tokens · \$0\.\d+/);
    for (const text of ["order_list", "status: late", "1840 in, 46 out", "masked EMAIL × 1", "masked FIELD × 1"]) {
      await see(text, lastTurn());
    }
    assert.equal(await lastTurn().locator(".reply strong").innerText(), "1042");
  },

  async "holds a refund for approval, through a reload"() {
    await say("Please refund 900 of order 1042");
    await see("needs approval", lastTurn());
    await page.locator("#approval-count", { hasText: "1" }).waitFor();
    await shot("chat-light");
    await page.emulateMedia({ colorScheme: "dark" });
    await shot("chat-dark");
    await page.setViewportSize({ width: 390, height: 800 });
    await page.locator("#transcript").evaluate((element) => element.scrollTo(0, element.scrollHeight));
    await shot("chat-phone");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
    await page.setViewportSize({ width: 1180, height: 820 });
    await page.emulateMedia({ colorScheme: "light" });
    await page.reload();
    await tab("Approvals");
    await see("Refunds over 200 need a person.", page.locator("#approvals"));
    await shot("approvals");
    await tab("Chat");
    await lastTurn().getByRole("button", { name: "Approve" }).click();
    await see("That is settled.");
    await page.locator("#approval-count").waitFor({ state: "hidden" });
  },

  async "carries a stream on through a reload of the page"() {
    await startAfresh();
    await say("Count slowly");
    await see("one two");
    await page.reload();
    await see("seven eight");
    await idle();
    assert.deepEqual(await page.locator(".said").allInnerTexts(), ["Count slowly"]);
    assert.equal(await page.locator(".reply").innerText(), "one two three four five six seven eight");
  },

  async "stops by the button and by Escape"() {
    for (const stop of [() => button("Stop").click(), () => page.keyboard.press("Escape")]) {
      await say("Think forever");
      await see("Thinking it over", lastTurn());
      await stop();
      await see("Stopped.", lastTurn());
    }
  },

  async "sends an image and the reasoning effort"() {
    const file = { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PNG, "base64") };
    await page.locator("#files").setInputFiles(file);
    await button("Remove dot.png").waitFor();
    await page.getByLabel("Reasoning effort").selectOption("high");
    await say("What is this?");
    await see("I see an image, with effort high.");
  },

  async "keeps markup from users, models and tools as text"() {
    await startAfresh();
    await say("<b>markup</b>");
    await see("<script>window.broken=1</script>", page.locator(".reply"));
    await say("A table");
    await see("<b>code</b>");
    assert.equal(await page.locator("#transcript :is(img, script, b, a)").count(), 0);
    assert.deepEqual(await page.locator(".reply :is(td, li)").allInnerTexts(), ["1042", "Friday", "one", "two"]);
    await say("Is it broken?");
    await see("the key was refused", lastTurn());
    await shot("markup");
  },

  async "draws memory, with search, history and as_of"() {
    await tab("Memory");
    await button("<b>Bold</b>").focus();
    await page.keyboard.press("Enter");
    await see("<i>name</i>", page.locator("#concept"));
    await button("Home").locator("circle").click();
    await see("city: Lyon", page.locator("#concept li.past"));
    await shot("memory");
    await page.setViewportSize({ width: 390, height: 800 });
    await page.emulateMedia({ colorScheme: "dark" });
    await shot("memory-phone");
    await page.setViewportSize({ width: 1180, height: 820 });
    const { history } = await (await fetch(`${url}/api/agents/shop/memory/facts?concept=Home`)).json();
    const moment = new Date(Date.parse(history.find(({ value }) => value === "Lyon").writtenAt) + 1050);
    await page.getByLabel("As of").fill(moment.toISOString().slice(0, 19).replace(/:00$/, ""));
    await see("1 concept,");
    await button("Home").locator("circle").click();
    assert.equal(await page.locator("#concept dd").innerText(), "Lyon");
    await button("Now").click();
    await button("Teapot").waitFor();
    await page.getByLabel("Search memory").fill("courier");
    await button("Teapot").waitFor({ state: "detached" });
    await button("Courier").locator("circle").click();
    page.once("dialog", (dialog) => dialog.accept());
    await button("Erase").click();
    await button("Courier").waitFor({ state: "detached" });
  },

  async "moves between tabs by keyboard, and retires a rule"() {
    await page.getByRole("tab", { name: "Memory" }).focus();
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("ArrowRight");
    const card = page.locator(".card", { hasText: "Apologise once" });
    await card.getByRole("button", { name: "Retire" }).press("Enter");
    await see("retired", card);
    await shot("rules");
  },

  async "shows an edit that did not load"() {
    fs.writeFileSync(`${AGENT}/tools/bad.lua`, "\nreturn {");
    await see("bad.lua:2", page.locator("#reload-error"));
    fs.rmSync(`${AGENT}/tools/bad.lua`);
    await page.locator("#reload-error").waitFor({ state: "hidden" });
    assert.equal(await page.evaluate(() => window.broken), undefined);
  },

  async "offers no operator's controls without the key"() {
    await page.evaluate(() => sessionStorage.clear());
    await page.reload();
    await see("Say something");
    assert.deepEqual(await page.getByRole("tab").allInnerTexts(), ["Chat", "Memory"]);
    await say("A refund, please");
    await see("Only an operator can decide this.");
    const headers = { Authorization: `Bearer ${KEY}` };
    const { approvals } = await (await fetch(`${url}/api/agents/shop/approvals`, { headers })).json();
    const denial = { method: "POST", headers, body: '{"approve":false}' };
    await fetch(`${url}/api/agents/shop/approvals/${approvals[0].id}`, denial);
    await see("That is settled.");
  },
};

async function main() {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
  page = await browser.newPage({ viewport: { width: 1180, height: 820 }, timezoneId: "UTC", locale: "en-GB" });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(`loaded ${request.url()}`));
  try {
    for (const [name, check] of Object.entries(checks)) {
      await check();
      assert.deepEqual(problems, []);
      console.log("ok", name);
    }
  } catch (error) {
    console.log(error, problems);
    await shot("failure");
    process.exitCode = 1;
  }
  await browser.close();
}

main();
