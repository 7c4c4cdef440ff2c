import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { check } from "./support/browser.mjs";

check("an operator sees a turn's request, calls, masks and cost after a restart, and a user sees none of them", async ({ site, open }) => {
  await site.say("ann", "before", "My city is Lyon");
  await site.say("ann", "c", "Where is order 1042?");
  await site.kill();
  await site.start();
  const kim = await open("kim", "chat?user=ann&id=c");
  await kim.see("masked EMAIL × 1");
  await kim.see(/3,772 tokens \(2,048 cached\) · \$0\.\d+/);
  await kim.locator(".call summary").click();
  await kim.see("<EMAIL_1>");
  await kim.button("Inspect").click();
  await kim.reload();
  const details = kim.getByRole("region", { name: "Turn details" });
  await kim.see("56%", details);
  await details.getByText("Round 1").click();
  for (const text of ["Lyon", "delivery_book", "You look after our customers' orders"]) await kim.see(text, details);

  // The answers are read on their way, since Chromium keeps no body of a read that the page has cut off.
  const [ann, answers] = [await open("ann", "memory"), []];
  await ann.route(/\/c\/turns/, async (route) => {
    const response = await route.fetch();
    answers.push(await response.text());
    await route.fulfill({ response });
  });
  await ann.visit("chat?id=c&inspect=1");
  await ann.see("order_get");
  await ann.unrouteAll({ behavior: "wait" });
  assert.match(answers.join(), /order_get/);
  assert.doesNotMatch(answers.join(), /EMAIL|usage|cost|args|Lyon/);
  assert.equal(await ann.locator(".call summary, .inspector").count(), 0);
});

check("a running turn can be inspected, and then saved as a scenario that passes", async ({ site, model, open }) => {
  await site.say("ann", "c", 'echo: "Quotes": yes,\nand # a second line');
  const kim = await open("kim", "chat?user=ann&id=c");
  const release = model.hold();
  await kim.send("Where is order 1042?");
  await kim.link("Inspect").click();
  const details = kim.getByRole("region", { name: "Turn details" });
  await details.locator(".tool summary").first().click();
  await kim.see("Espresso machine", details);
  await kim.see("Round 2", details);
  release();
  await kim.settle(2);
  await kim.see("3,680", details);
  await kim.see("Espresso machine", details);

  await kim.button("Save as a scenario").click();
  const [download] = await Promise.all([kim.waitForEvent("download"), kim.button("Download").click()]);
  assert.match(await kim.getByLabel("Scenario", { exact: true }).inputValue(), /args: {"order_get":{"id":"1042"}}/);
  await download.saveAs(`${site.folder}/desk/spec/scenarios.yaml`);
  const { stdout } = await promisify(execFile)(process.env.HIPPO, ["test", `${site.folder}/desk`, "--live"], { env: site.env });
  assert.match(stdout, /Where is order 1042/);
});
