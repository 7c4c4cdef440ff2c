// Times each screen with 10,000 concepts and 1,000 conversations. scripts/check-console --speed runs it.

import { check } from "./support/browser.mjs";
import { crowd } from "./support/facts.mjs";

const RUNS = 3;

/** Each screen's address, and what it shows once it can be used. */
const SCREENS = {
  "Conversations": ["chat?user=ann", ".row"],
  "Their last page": ["chat?user=ann&page=20", ".row"],
  "A search of them": ["chat?user=ann&q=topic+77", ".row"],
  "A conversation of 110 turns": ["chat?user=ann&id=long", "[data-turn]"],
  "Its last turn's details": ["chat?user=ann&id=long&inspect=110", ".step"],
  "Inbox, with 50 waiting": ["inbox", ".wait"],
  "Concepts": ["memory?user=ann", ".row"],
  "A search of them by a value": ["memory?user=ann&q=QX-7919", ".row"],
  "A concept with 1,000 links": ["memory?user=ann&id=Hub", ".graph"],
  "Logged messages": ["memory?user=ann&tab=messages", ".rows .card"],
  "Rules": ["rules?user=ann", ".card"],
  "Schedules, with 50": ["schedules?user=ann", ".card"],
  "Users": ["users", ".user"],
};

/** In the page: the milliseconds from `began` until a frame has been drawn with `selector` in it. */
const timeTo = ([address, selector]) => new Promise((resolve, reject) => {
  setTimeout(reject, 10000, new Error(`${selector} never appeared`));
  const began = address ? performance.now() : 0;
  if (address) location.hash = `#/${address}`;
  const look = () => (document.querySelector(selector) ? setTimeout(() => resolve(performance.now() - began)) : requestAnimationFrame(look));
  requestAnimationFrame(look);
});

const median = (times) => Math.round(times.sort((a, b) => a - b)[RUNS >> 1]);

check("each screen's time", async ({ site, open }) => {
  site.remember("ann", ...crowd(10000));
  for (let batch = 0; batch < 50; batch++) {
    await Promise.all(Array.from({ length: 19 }, (_, n) => site.say("ann", `c${batch}-${n}`, `Topic ${batch * 19 + n}. Where is order ${n}?`)));
    await site.say("ann", `r${batch}`, `Refund ${batch}`);
    await site.say(`user${batch}`, "c", "Hello");
    await site.api("POST", "schedules", { user: "ann", conversation: "long", text: "Later", after_s: 86400 + batch });
  }
  for (let turn = 1; turn <= 110; turn++) await site.say("ann", "long", `Where is order ${turn}?`);
  const page = await open("kim");
  const browser = await page.context().newCDPSession(page);
  await browser.send("Performance.enable");
  const pageCpuMs = async () => 1000 * (await browser.send("Performance.getMetrics")).metrics.find(({ name }) => name === "ProcessTime").value;
  console.log(`Milliseconds, over ${RUNS} runs: the median wait after a link; its mean CPU in the server and in the page; the wait after a reload.`);
  for (const [name, [address, selector]] of Object.entries(SCREENS)) {
    const waits = [];
    let [serverMs, pageMs] = [0, 0];
    for (let run = 0; run < RUNS; run++) {
      await page.evaluate(timeTo, ["nowhere", "main > .empty"]);
      [serverMs, pageMs] = [serverMs - site.cpuMs(), pageMs - await pageCpuMs()];
      waits.push(await page.evaluate(timeTo, [address, selector]));
      [serverMs, pageMs] = [serverMs + site.cpuMs(), pageMs + await pageCpuMs()];
    }
    await page.reload({ waitUntil: "commit" });
    const figures = [median(waits), serverMs / RUNS, pageMs / RUNS, await page.evaluate(timeTo, [undefined, selector])];
    console.log(name.padEnd(32), ...figures.map((ms) => String(Math.round(ms)).padStart(6)));
  }
});
