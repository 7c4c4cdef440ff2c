import assert from "node:assert/strict";
import { check, until } from "./support/browser.mjs";

check("a conversation has a title and an address, and can be edited, regenerated, forked and deleted", async ({ site, model, open }) => {
  await site.say("bob", "his", "Bob's own business");
  const page = await open("ann");
  await page.send("Where is order 1042?");
  await page.settle(1);
  await page.send("My city is Lyon");
  await page.settle(2);
  await page.reload();
  await page.see("I will remember that.");
  await page.see("Where is order 1042?", page.getByRole("list", { name: "Conversations" }));
  await page.lose("Bob's own business");

  await page.button("Edit").last().click();
  await page.see("1 fact", page.dialog);
  await page.getByLabel("Edited message").fill("echo: Edited");
  await page.button("Send", page.dialog).click();
  await page.lose("My city is Lyon");
  await page.settle(2);
  assert.equal((await site.api("GET", "memory/concepts?user=ann")).total, 0);

  const asked = model.requests.length;
  await page.button("Regenerate").dblclick();
  await page.locator('[data-turn="4"]').waitFor();
  await page.settle(2);
  assert.equal(model.requests.length, asked + 1);

  const original = page.url();
  await page.button("Fork").first().dblclick();
  await page.settle(1);
  await page.button("Delete").click();
  await page.see("Delete this conversation of ann?");
  assert.equal((await site.api("GET", "conversations?user=ann")).conversations.length, 2);
  await page.button("Delete", page.dialog).click();
  await page.see(/^Deleted .*1 turn/);
  await page.goBack();
  await page.settle(2);
  assert.equal(page.url(), original);
});

check("the oldest of 106 conversations, and the first of 110 turns, can be reached", async ({ site, open }) => {
  await site.say("ann", "oldest", "The teapot question");
  await Promise.all(Array.from({ length: 104 }, (_, index) => site.say("ann", `c${index}`, `Topic ${index}`)));
  for (let turn = 1; turn <= 110; turn++) await site.say("ann", "long", `Line ${turn}.`);
  const page = await open("ann", "chat?id=long");
  await page.settle(30);
  for (const turns of [80, 110]) {
    await page.button("Show earlier turns").click();
    await page.settle(turns);
  }
  await page.see("Line 1.", page.transcript);
  for (const range of ["51–100", "101–106"]) {
    await page.link("Next").click();
    await page.see(range);
  }
  await page.see("The teapot question");
  await page.getByLabel("Search conversations").fill("TEAPOT");
  await until(async () => await page.locator(".row").count() === 1);
  await page.reload();
  assert.equal(await page.locator(".row mark").textContent(), "teapot");
});

check("a slow turn and its follow-up go on while the reader is away, and show in every tab", async ({ model, open }) => {
  const page = await open("ann", "chat?id=slow");
  await page.see("Write a message to begin.");
  const other = await page.twin();
  const release = model.hold();
  await page.send("echo: Slowly but surely");
  await page.send("echo: Follow up");
  await other.see("Queued");
  await other.close();
  await page.reload();
  await page.see(/^Slowly\s*$/);
  await page.see("Queued");
  await page.button("New conversation").click();
  await page.see("Write a message to begin.");
  await page.waitForTimeout(300); // past SERVE_GRACE_S, when a turn that depended on its reader would have been stopped
  release();
  await page.goBack();
  await page.settle(2);
  await page.see(/^Slowly but surely$/);

  const second = await page.twin();
  await second.settle(2);
  model.hold();
  await page.send("echo: Never ending");
  await second.see(/^Never\s*$/);
  await page.keyboard.press("Escape");
  await second.see("Stopped.");
  await page.lose("cut short");
  await second.button("Edit").first().click();
  await second.button("Send", second.dialog).click();
  await page.lose("Follow up");
}, { SERVE_GRACE_S: "0.05" });

check("a message does not overtake one that is still on its way", async ({ site, open }) => {
  const page = await open("ann", "chat?id=c");
  const release = await page.stall(/c\/messages/);
  await page.send("First");
  await page.send("Second");
  await page.waitForTimeout(300); // time for the second to arrive, were it sent
  release();
  await page.settle(2);
  const { turns } = await site.api("GET", "conversations/c/turns?user=ann");
  assert.deepEqual(turns.map(({ steps }) => steps[0].text), ["First", "Second"]);
});

check("an edit does not take back a turn that its dialog did not count", async ({ site, open }) => {
  await site.say("ann", "c", "First");
  const page = await open("ann", "chat?id=c");
  await page.button("Edit").click();
  await page.see("1 turn", page.dialog);
  await site.say("ann", "c", "Second");
  await page.settle(2);
  await page.button("Send", page.dialog).click();
  await page.see("nothing was taken back");
  await page.settle(2);
});

check("a reply is CommonMark with tables, and neither runs markup nor loads images", async ({ site, open }) => {
  const reply = ["*.lua and *.js", "| a | b |\n|---|--:|\n| - | - |", "3. three\n   - inner\n4. four", "> quoted",
    '<img src=x onerror="window.broken=1"> [click](javascript:window.broken=1) ![leak](http://127.0.0.1:1/leak)'];
  await site.say("ann", "c", `echo: ${reply.join("\n\n")}`);
  const page = await open("ann", "chat?id=c");
  const shown = page.locator(".markdown");
  await page.see("*.lua and *.js", shown);
  assert.deepEqual(await shown.locator("td").allTextContents(), ["-", "-"]);
  assert.equal(await shown.locator('ol[start="3"] > li > ul > li').textContent(), "inner");
  assert.equal(await shown.locator("blockquote").textContent(), "quoted");
  assert.equal(await shown.locator('img, a[href^="javascript"]').count(), 0);
  await page.see("<img src=x", shown);
});

check("attachments reach the model, and they and the sources are there after a reload", async ({ model, open }) => {
  const page = await open("ann", "chat?id=c");
  await page.locator("input[type=file]").setInputFiles({ name: "receipt.txt", mimeType: "text/plain", buffer: Buffer.from("Bought in Nîmes") });
  await page.see("receipt.txt");
  await page.send("Can I return it?");
  await page.settle(1);
  assert.match(JSON.stringify(model.requests[0]), /Bought in Nîmes/);
  await page.reload();
  await page.see("receipt.txt", page.locator(".said"));
  await page.locator(".sources summary", { hasText: "returns.md" }).click();
  await page.see("in its box");
});
