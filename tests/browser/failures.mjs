import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { check } from "./support/browser.mjs";

check("a message that the provider fails is kept, with the cause, advice and a retry", async ({ model, open }) => {
  const page = await open("ann", "chat?id=c");
  model.failure = 401;
  await page.send("echo: Worth keeping");
  await page.see("The stand-in answers 401");
  await page.reload();
  await page.see("refused the agent's key");
  model.failure = 429;
  await page.button("Try again").click();
  await page.see("limiting requests");
  model.failure = undefined;
  const asked = model.requests.length;
  await page.button("Edit").click();
  assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "echo: Worth keeping");
  await page.button("Send").dblclick();
  await page.settle(1);
  assert.equal(model.requests.length, asked + 1);
});

check("a provider that hangs is said to be slow, and can be stopped", async ({ model, open }) => {
  const page = await open("ann", "chat?id=c");
  await page.clock.install();
  model.hold();
  await page.send("Where is order 7?");
  await page.see("Writing");
  await page.clock.fastForward(11000);
  await page.see("This is slow");
  await page.button("Stop").click();
  await page.see("Stopped.");
  await page.button("Regenerate").waitFor();
});

check("across a restart, a message goes to the conversation on screen, once", async ({ site, model, open }) => {
  await site.say("ann", "one", "First topic");
  await site.say("ann", "two", "Second topic");
  const page = await open("ann", "chat?id=one");
  const release = model.hold();
  await page.send("echo: Cut off");
  await page.see(/^Cut\s*$/);
  await site.kill();
  model.held = undefined;
  await page.see("Reconnecting");
  await page.link("Second topic").click();
  await page.lose("First topic", page.transcript);
  await page.send("echo: For the second");
  const retry = page.button("Try again", page.locator(".turn")); // each view whose read has failed has such a button too
  await retry.waitFor();
  await site.start();
  await page.see("Second topic", page.transcript);
  await retry.dblclick();
  await page.settle(2);
  await page.lose("Try again"); // those views recover by themselves
  const { turns } = await site.api("GET", "conversations/two/turns?user=ann");
  assert.deepEqual(turns.map(({ steps }) => steps[0].text), ["Second topic", "echo: For the second"]);

  await page.goBack();
  await page.see("No reply to this message was stored");
  await retry.press("Enter");
  release(); // a worker's turn outlives the server, and the repeat joins it
  await page.see(/^Cut off$/);
});

check("an edit that does not load is shown to the operator alone", async ({ site, open }) => {
  const [kim, ann] = [await open("kim"), await open("ann")];
  await kim.see("Write a message to begin.");
  appendFileSync(`${site.folder}/desk/agent.lua`, "not lua");
  await kim.see("The last edit to desk did not load");
  await ann.send("Hello");
  await ann.settle(1);
  await ann.lose("did not load");
});
