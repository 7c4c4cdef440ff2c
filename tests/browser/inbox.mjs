import assert from "node:assert/strict";
import { check, until } from "./support/browser.mjs";

for (const [where, address, ask] of [
  ["the inbox", "inbox", (site) => site.say("ann", "a", "Refund 1").then(() => site.say("bob", "b", "Refund 2"))],
  ["a conversation", "chat?user=ann&id=a", (site) => site.say("ann", "a", "Refund 1 and 2")],
]) {
  check(`a double click in ${where} pays one of two refunds, and no card moves`, async ({ site, model, open }) => {
    await ask(site);
    const kim = await open("kim", address);
    const cards = kim.locator(".wait");
    await cards.nth(1).waitFor();
    const tops = () => cards.evaluateAll((all) => all.map((card) => card.offsetTop - all[0].offsetTop));
    const before = await tops();
    const { x, y } = await kim.button("Approve").first().boundingBox();
    await kim.mouse.click(x + 9, y + 9, { clickCount: 2, delay: 60 });
    await kim.see("Approved by kim", cards.first());
    await kim.mouse.click(x + 9, y + 9);
    await kim.keyboard.press("Enter");
    assert.ok((await tops())[1] >= before[1]);
    await kim.getByLabel("Reason", { exact: true }).last().fill("Too late");
    await kim.button("Deny").last().click();
    await kim.see("Denied by kim", cards.last());
    await kim.see("The call succeeded", cards.first());
    assert.deepEqual(model.paid, ["1"]);
  });
}

check("the outcome is the call's own, for all agents and across a restart", async ({ site, model, open }) => {
  const kim = await open("kim", "inbox?agent=depot");
  await kim.see("Nothing is waiting");
  await site.say("ann", "a", "Refund void");
  await site.say("bob", "b", "Refund 2");
  await kim.see("2", kim.locator(".badge"));
  await site.kill();
  await site.start();
  const [refused, paid] = ["For ann", "For bob"].map((hasText) => kim.locator(".wait", { hasText }));
  await kim.see("Refunds over 200 need a person.", refused);
  await kim.button("Approve", refused).click();
  await kim.see("The call failed", refused);
  model.failure = 401;
  await kim.button("Approve", paid).click();
  await kim.see("The call succeeded", paid);
  await kim.reload();
  await kim.see("never paid for", refused);
  await kim.see("Approved by kim", paid);
  await paid.getByRole("link").click();
  await kim.see("The stand-in answers 401");
  await kim.see("The call succeeded");
  assert.deepEqual(model.paid, ["2"]);
});

check("a user answers their own questions, and sees neither an approval's arguments nor another's waits", async ({ site, model, open }) => {
  await site.say("bob", "b", "Book a delivery");
  await site.say("ann", "r", "Refund 1");
  const ann = await open("ann", "chat?id=a");
  await ann.send("Book a delivery");
  await ann.see("Which day suits you?");
  const inbox = await ann.twin();
  await inbox.link("Inbox").click();
  await inbox.see("An operator has to decide this.");
  assert.equal(await inbox.locator(".wait").count(), 2);
  await inbox.lose("900");
  await inbox.button("Answer").press("Enter");
  await inbox.getByRole("alert").waitFor();
  await inbox.getByLabel("Your answer").selectOption("Friday");
  await inbox.button("Answer").dblclick();
  await inbox.see("Answered");
  await ann.see("It is booked.");
  assert.match(model.requests.at(-1).messages.at(-1).content, /Friday/);

  const bob = await open("bob", "chat?id=b");
  await bob.see("Which day suits you?");
  const release = model.hold();
  await bob.send("Monday");
  await bob.see("Noted.");
  await bob.link("Rules").click();
  release();
  await until(async () => (await site.api("GET", "conversations/b/turns?user=bob")).runs.every(({ has_ended }) => has_ended));
  await site.kill();
  await site.start();
  await bob.goBack();
  await bob.see("Answered");
  await bob.see("Monday", bob.locator(".said"));
  assert.equal(await bob.locator(".turn:not([data-turn])").count(), 0);
});

check("an approval that the conversation has moved on from still waits, and shows what was said since", async ({ site, model, open }) => {
  await site.say("ann", "a", "Refund 1");
  await site.say("ann", "a", "On second thoughts, keep it");
  const kim = await open("kim", "chat?user=ann&id=a");
  await kim.see("went on while this waited");
  assert.equal(await kim.locator(".call .icon.open").count(), 1);
  await kim.lose("Not done yet");
  await kim.link("Inbox").click();
  await kim.see("On second thoughts", kim.locator(".wait"));
  await kim.button("Approve").click();
  await kim.see("The call succeeded");
  await kim.link("Open the conversation").click();
  await kim.see("A decision began this turn.");
  await kim.lose("Notice");
  assert.deepEqual(model.paid, ["1"]);
});
