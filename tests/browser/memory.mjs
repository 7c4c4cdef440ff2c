import assert from "node:assert/strict";
import { check, until } from "./support/browser.mjs";
import { HOUSEHOLD, crowd } from "./support/facts.mjs";

check("memory is a list to search, and a concept shows its facts, events and links both ways", async ({ site, open }) => {
  site.remember("ann", ...HOUSEHOLD, ...crowd(2000));
  const page = await open("ann", "memory");
  await page.see("1–50 of 2,007");
  for (const [typed, found] of [["RINDE", "rinde"], ["vermil", "vermil"]]) {
    await page.getByLabel("Search memory").fill(typed);
    await until(async () => String(await page.locator(".row mark").allTextContents()) === found);
  }
  await page.locator(".row").click();
  await page.reload();
  await page.see("Delayed at the depot");
  assert.deepEqual((await page.locator(".links a").allTextContents()).sort(), ["Coffee", "Courier", "Grinder", "Kitchen", "Warranty"]);
  await page.button("Erase colour: vermilion").click();
  await page.see("Erase this fact of ann?");
  await page.button("Erase", page.dialog).dblclick();
  await page.see("Erased for ann: 1 fact.");
  await page.lose("vermilion");
  await page.see("1042");
  await page.locator(".graph a", { hasText: "Grinder" }).click();
  await page.see("wanted");
  await page.goBack();
  await page.see("Delayed at the depot");

  const bob = await open("bob", "memory");
  await bob.see("Nothing is remembered.");
  await bob.visit("memory?user=ann");
  await bob.see("This takes an operator's key");
});

check("memory as of the time that History shows has that value, and a fact leads to the turn that said it", async ({ site, open }) => {
  await site.say("ann", "c", "My city is Lyon");
  const second = Math.floor(Date.now() / 1000);
  await until(() => Math.floor(Date.now() / 1000) > second); // the field counts in seconds
  await site.say("ann", "c", "My city is now Nantes");
  const page = await open("ann", "memory?id=Home");
  const [current, since] = [page.locator("section > .facts .value"), page.locator("section > .facts a").first()];
  const shown = new Date(`${await since.textContent()} UTC`).toISOString().slice(0, 19).replace(/:00$/, "");
  await page.getByText("History (1)").click();
  await page.locator("details .facts a").first().click();
  await page.see("Lyon", current);
  await page.getByLabel("As of", { exact: true }).fill(shown);
  await page.see("Nantes", current);
  await page.see("Facts as of");
  await page.link("Turn 2").click();
  await page.see("My city is now Nantes", page.transcript);

  await page.link("Memory").click();
  await page.link("Messages").click();
  await page.see("My city is now Nantes");
  await page.getByLabel("Search messages").fill("lyon");
  await page.lose("Nantes");
  await page.button("Erase").click();
  await page.button("Erase", page.dialog).click();
  await page.see("Nothing matches.");
});

check("erasing acts on the user who is shown, names them and reports the counts", async ({ site, open }) => {
  await site.say("ann", "a", "My city is Lyon");
  await site.say("bob", "b", "My city is Nantes");
  const total = async (user) => (await site.api("GET", `memory/concepts?user=${user}`)).total;
  const kim = await open("kim", "memory?user=ann&id=Home");
  await kim.button("Erase the concept").waitFor();
  await kim.route(/user=bob/, () => {}); // bob's memory never finishes loading
  await kim.getByLabel("User", { exact: true }).fill("bob");
  await kim.keyboard.press("Enter");
  await kim.see("Memory of bob");
  assert.equal(await kim.getByText("Lyon").or(kim.button("Erase the concept")).count(), 0);
  await kim.unrouteAll();

  await kim.goBack();
  await kim.button("Erase the concept").click();
  await kim.see("Erase this concept of ann?");
  await kim.goForward();
  await kim.see("Nantes");
  assert.equal(await kim.dialog.count(), 0);
  await kim.goBack();
  await kim.button("Erase the concept").press("Enter");
  await kim.button("Erase", kim.dialog).click();
  await kim.see("Erased for ann: 1 concept, 1 fact");
  assert.deepEqual([await total("ann"), await total("bob")], [0, 1]);

  const bob = await open("bob", "chat?id=b");
  await bob.settle(1);
  await kim.link("Users").click();
  await kim.button("Erase", kim.locator(".user", { hasText: "bob" })).click();
  await kim.see("1 conversation", kim.dialog);
  await kim.button("Erase", kim.dialog).click();
  await kim.lose("bob", kim.locator(".rows"));
  await bob.lose("Nantes");
  assert.equal(await total("bob"), 0);
});
