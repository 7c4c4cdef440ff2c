import assert from "node:assert/strict";
import { check } from "./support/browser.mjs";
import { KEYS } from "./support/site.mjs";

async function signIn(page, key) {
  await page.getByLabel("Key").fill(key);
  await page.keyboard.press("Enter");
}

check("signing out leaves nothing of a user in any tab, in storage or behind Back", async ({ site, open }) => {
  await site.say("ann", "c", "My secret is marzipan");
  const page = await open();
  await signIn(page, "not-the-key-0123456789");
  await page.see("does not know that key");
  await signIn(page, KEYS.ann);
  await page.getByLabel("Search conversations").fill("marzipan");
  await page.locator(".row mark").click();
  await page.getByLabel("Message", { exact: true }).fill("A draft about marzipan");
  await page.link("Memory").click();
  const other = await page.twin();
  await other.see("marzipan");
  await page.button("Sign out").click();
  await other.getByLabel("Key").waitFor();
  await signIn(page, KEYS.bob);
  await page.see("bob");
  for (let step = 0; step < 2; step++) {
    await page.goBack();
    await page.see("No conversations yet.");
  }
  const left = () => JSON.stringify([document.body.innerText, location.href, sessionStorage, localStorage,
    [...document.querySelectorAll("input, textarea")].map(({ value }) => value)]);
  for (const tab of [page, other]) assert.doesNotMatch(await tab.evaluate(left), /marzipan|ann/);
});

check("a key that is withdrawn, or a link with another key, empties the console", async ({ site, open }) => {
  await site.say("ann", "c", "Marzipan");
  const page = await open("ann", "chat?id=c");
  await page.settle(1);
  await page.goto(`${site.url}/#key=${KEYS.bob}`);
  await page.see("No conversations yet.");
  assert.doesNotMatch(page.url(), /key/);
  await page.send("Nougat");
  await page.settle(1);
  await site.kill();
  site.env.SERVE_USER_KEYS = `ann:${KEYS.ann}`;
  await site.start();
  await page.see("You have been signed out.");
  await page.lose("Nougat");
});

check("a message that waits its turn is not sent with the next caller's key", async ({ site, open }) => {
  const page = await open("kim", "chat?id=c");
  const release = await page.stall(/c\/messages/);
  await page.send("First");
  await page.send("Second");
  await page.route(`${site.url}/`, (route) => route.fulfill({ status: 204 })); // the old page lives on, as it does during a slow reload
  await page.evaluate((key) => (location.hash = `key=${key}`), KEYS.bob);
  await page.lose("Second");
  const answered = page.waitForResponse(/c\/messages/);
  release();
  await answered;
  await page.waitForTimeout(300); // time for the second to arrive, were it sent
  assert.deepEqual((await site.api("GET", "conversations?user=bob")).conversations, []);
});

check("a server without keys serves the local user, and does not take a wrong key for them", async ({ site, open }) => {
  const page = await open();
  await page.send("Where is order 1042?");
  await page.settle(1);
  await page.button("Sign in").click();
  await signIn(page, "not-the-key-0123456789");
  await page.see("does not know that key");
  await page.goto(`${site.url}/#key=not-the-key-0123456789`);
  await page.locator(".toast").waitFor();
  await page.see("Not signed in");
  await page.goto(`${site.url}/#key=${KEYS.kim}`);
  await page.see("Operator");
  await page.see("Where is order 1042?");
}, { SERVE_USER_KEYS: undefined });

check("a new tab is signed in even if the open one is slow to lend its key", async ({ open }) => {
  const page = await open("ann", "chat");
  await page.see("No conversations yet.");
  await page.evaluate(() => {
    const post = BroadcastChannel.prototype.postMessage;
    BroadcastChannel.prototype.postMessage = function (message) {
      window.lend = () => post.call(this, message);
    };
  });
  const other = await page.twin();
  await other.getByLabel("Key").waitFor();
  await page.waitForFunction(() => window.lend);
  await page.evaluate(() => window.lend());
  await other.see("No conversations yet.");
});
