// Drives Chromium for the agent's tests: `node drive.js CHROMIUM`. It prints "ready", then takes
// a line of JSON, [action, arguments], and answers it with one, {value} or {error}.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic"],
});
const complaints = [];
let page;

const actions = {
  async open(url, username, password) {
    await page?.close();
    const httpCredentials = username && { username, password };
    page = await browser.newPage({ viewport: { width: 1440, height: 960 }, httpCredentials });
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("console", (message) => complaints.push(message.text()));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) complaints.push(request.url());
    });
    await page.goto(url);
  },
  click: (selector) => page.locator(selector).first().click(),
  fill: (selector, text) => page.fill(selector, text),
  press: (key) => page.keyboard.press(key),
  scheme: (colorScheme) => page.emulateMedia({ colorScheme }),
  address: () => page.url(),
  text: async (selector) => (await page.locator(`${selector}:visible`).allInnerTexts()).join("\n"),
  /** The colour of the heat map in its last column, this share of the way down its Ps. */
  heat: (share) =>
    page.evaluate((down) => {
      const canvas = document.querySelector("#heat canvas");
      const all = canvas.getBoundingClientRect();
      const ps = document.querySelector("#heat .u-over").getBoundingClientRect();
      const [x, y] = [ps.right - all.left - 3, ps.top - all.top + ps.height * down];
      return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
    }, Number(share)),
  /** Errors, breaches of the page's policy, and requests to any other place. */
  complaints: () => complaints.filter((text) => !text.includes("willReadFrequently")),
  close: () => browser.close(),
};

console.log("ready");
for await (const line of createInterface({ input: process.stdin })) {
  const [action, args] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: await actions[action](...args) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
await browser.close();
