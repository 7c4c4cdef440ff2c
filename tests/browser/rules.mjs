import assert from "node:assert/strict";
import { check } from "./support/browser.mjs";

check("rules are in words, a user retires their own, and an operator decides a proposal", async ({ site, open }) => {
  await site.say("ann", "a", "Always apologise");
  await site.say("bob", "a", "Always apologise");
  const kim = await open("kim", "rules?user=bob");
  await kim.see("Before order_refund runs, if amount is more than 1000, refuse the call");
  await kim.see("The model is not shown tier (redact).");
  const ann = await open("ann", "rules");
  await ann.see("When a refund is made: apologise first");
  await ann.lose("refund_cap");
  await ann.button("Retire").dblclick();
  await ann.button("Retire", ann.dialog).click();
  await ann.see("Retired");
  await kim.reload();
  await kim.button("Retire", kim.getByRole("region", { name: "For bob alone" })).click();
  await kim.button("Retire", kim.dialog).click();
  await kim.see("Retired");

  await site.say("ann", "p", "Forbid small ones");
  await kim.see("Proposed by ann");
  await kim.see("1", kim.locator(".badge"));
  await kim.link("Inbox").click();
  await kim.see("if amount is less than 5");
  await kim.button("Approve").dblclick();
  await kim.see("The rule is in force");
  assert.equal((await site.api("GET", "rules")).rules.find(({ label }) => label === "Small refunds").state, "active");
  await kim.link("Open the conversation").click();
  await kim.see("I have proposed it.");
});

check("schedules are added once, survive a restart, belong to one user, and their turns show", async ({ site, open }) => {
  const kim = await open("kim", "schedules?user=ann");
  await kim.button("New schedule").click();
  await kim.getByLabel("Message").fill("Check my orders");
  await kim.getByLabel("cron").fill("every day");
  await kim.keyboard.press("Enter");
  await kim.dialog.getByRole("alert").waitFor();
  await kim.getByLabel("cron").fill("0 9 * * 1");
  await kim.button("Schedule").dblclick();
  await kim.see("0 9 * * 1 · Europe/Paris");
  await site.kill();
  await site.start();
  await (await open("bob", "schedules")).see("Nothing is scheduled");
  const ann = await open("ann", "schedules");
  await ann.see("Check my orders");
  assert.equal(await ann.locator(".card").count(), 1);
  await ann.button("Remove").click();
  await ann.button("Remove", ann.dialog).click();
  await kim.see("Nothing is scheduled");

  await ann.visit("chat?id=later");
  await site.api("POST", "schedules", { user: "ann", conversation: "later", text: "echo: It is time", after_s: 0 });
  await ann.see("A schedule began this turn.");
  await ann.see(/^It is time/);
});
