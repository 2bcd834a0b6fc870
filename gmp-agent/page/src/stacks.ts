// A process's goroutines by stack, read when the user asks.

import { api, type Frame, type Group } from "./api.ts";
import { byId, h, show } from "./dom.ts";
import { amount, clock, counted, reason } from "./words.ts";

/** An answer that comes after another walk has begun, or the process was left, is dropped. */
let latest = 0;

export function forgetStacks(): void {
  latest++;
  show(byId("walked"));
  byId("groups").replaceChildren();
}

export async function readStacks(pid: number): Promise<void> {
  const own = ++latest;
  show(byId("walked"), "Reading…");
  try {
    const { total, omitted, groups } = await api.goroutines(pid);
    if (own !== latest) return;
    const found = `${counted(total, "goroutine")} in ${counted(groups.length + omitted, "group")}`;
    show(byId("walked"), `${found}, at ${clock(Date.now() / 1000)}`);
    byId("groups").replaceChildren(...groups.map((group) => entry(group, total)));
    byId("groups").firstElementChild?.setAttribute("open", "");
    if (omitted) byId("groups").append(h("p", {}, `gmp-agent goroutines ${pid} has the rest.`));
  } catch (error) {
    if (own === latest) show(byId("walked"), reason(error));
  }
}

function entry({ count, state, place, stack, remark, created_by }: Group, total: number) {
  const line = (frame: Frame, lead = "") =>
    h("li", {}, lead + frame.function, h("span", {}, ` ${frame.file}:${frame.line}`));
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      h("b", {}, amount(count, "count")),
      h("progress", { value: String(count), max: String(total) }),
      h("span", {}, state),
      h("code", {}, place),
    ),
    h(
      "ol",
      {},
      ...stack.map((frame) => line(frame)),
      remark && h("li", {}, h("span", {}, `(${remark})`)),
      created_by && line(created_by, "created by "),
    ),
  );
}
