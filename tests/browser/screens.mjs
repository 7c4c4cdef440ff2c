import assert from "node:assert/strict";
import { check } from "./support/browser.mjs";
import { HOUSEHOLD } from "./support/facts.mjs";

/** Each screen's address, and a text that shows that it has loaded. */
const SCREENS = {
  conversations: ["chat?user=ann", "Can I return"],
  chat: ["chat?user=ann&id=order", "Refunds over 200"],
  inspector: ["chat?user=ann&id=order&inspect=1", "Cache hits"],
  inbox: ["inbox", "A proposed rule"],
  memory: ["memory?user=ann", "Warranty"],
  concept: ["memory?user=ann&id=Espresso+machine", "Delayed at the depot"],
  messages: ["memory?user=ann&tab=messages", "Open the conversation"],
  rules: ["rules?user=ann", "apologise first"],
  schedules: ["schedules?user=ann", "Repeats"],
  users: ["users", "last active"],
};

async function furnish(site) {
  site.remember("ann", ...HOUSEHOLD);
  for (const [user, conversation, text] of [
    ["bob", "paid", "Refund order 977"], ["bob", "delivery", "Book a delivery, please"], ["ann", "manners", "Always apologise for a mistake"],
    ["ann", "policy", "Forbid small ones from now on"], ["ann", "home", "My city is Lyon"], ["ann", "returns", "Can I return a grinder?"],
    ["ann", "order", "Where is order 1042?"], ["ann", "order", "That is too late. Please refund order 1042."],
  ]) {
    const turn = await site.say(user, conversation, text);
    if (conversation === "paid") await site.api("POST", `approvals/${turn.approvals[0].id}`, { approve: true });
  }
  await site.api("POST", "schedules", { user: "ann", conversation: "order", text: "Tell me which orders are late.", cron: "0 9 * * 1" });
}

/** What spills over the side of the window, and the controls that have no name. */
const flaws = () => [
  ...[...document.querySelectorAll("body, main, .detail, .transcript, .scroll, .paged")].filter((box) => box.scrollWidth > box.clientWidth + 1),
  ...[...document.querySelectorAll("a, button, input:not([hidden]), select, textarea")]
    .filter((control) => !(control.ariaLabel || control.labels?.length || control.textContent.trim())),
].map((element) => element.outerHTML.slice(0, 80));

check("every screen fits a desk and a phone, in light and dark", async ({ site, open }) => {
  await furnish(site);
  for (const [look, options] of Object.entries({
    light: { viewport: { width: 1440, height: 860 } },
    dark: { colorScheme: "dark" },
    phone: { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
  })) {
    const page = await open("kim", "", options);
    for (const [name, [address, text]] of Object.entries(SCREENS)) {
      await page.visit(address);
      await page.see(text);
      await page.lose("Loading…");
      if (name === "inspector") await page.locator(".step.tool summary").first().click();
      assert.deepEqual(await page.evaluate(flaws), [], `${name}, ${look}`);
      await page.shoot(`${look}-${name}`);
    }
    const red = await page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
    assert.equal(red < 128, look === "dark");
    await page.button("Sign out").click();
    await page.getByLabel("Key").waitFor();
    await page.shoot(`${look}-sign-in`);
  }
});

check("the keyboard alone chats, approves, inspects and erases", async ({ site, model, open }) => {
  site.remember("ann", ...HOUSEHOLD);
  const page = await open("kim", "chat?user=ann");
  const { keyboard } = page;
  /** Presses Tab until the focus is on `target`, and then Enter. */
  async function use(target, key = "Tab") {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 40, `${key} never reaches ${target}`);
      await keyboard.press(key);
    }
    await keyboard.press("Enter");
  }
  await use(page.button("New conversation"));
  await keyboard.type("Refund 5\n");
  await use(page.button("Approve"), "Shift+Tab");
  await page.see("That is settled.");
  await page.settle(1);
  await use(page.button("Inspect"));
  await use(page.locator(".step summary").first());
  await page.see("The request, as it was sent");
  await keyboard.press("Escape");
  await page.lose("Cache hits");
  await use(page.link("Memory"), "Shift+Tab");
  await use(page.link("Coffee"));
  await use(page.button("Erase roast: light"));
  await use(page.button("Erase", page.dialog));
  await page.see("Erased for ann: 1 fact");
  assert.deepEqual(model.paid, ["5"]);
});
