// The host's processes, worst first.

import type { Overview, Second, Summary } from "./api.ts";
import { byId, h, show } from "./dom.ts";
import { amount, counted, span } from "./words.ts";

/** The rest are found with the filter. */
const MOST_SHOWN = 100;

export function showList({ now, processes, unwatched }: Overview, chosen?: number): void {
  const filter = byId<HTMLInputElement>("filter");
  filter.hidden = processes.length < 8 && !filter.value;
  const wanted = filter.value.trim().toLowerCase();
  const found = processes.filter((p) => `${p.service} ${p.pid}`.toLowerCase().includes(wanted));
  const troubled = processes.filter((process) => process.findings.length).length;
  document.title = troubled ? `(${troubled}) gmp` : "gmp";
  const heading = counted(processes.length, "process", "processes");
  show(
    byId("processes"),
    h("h2", {}, troubled ? `${heading}, ${troubled} in trouble` : heading),
    ...found.slice(0, MOST_SHOWN).map((process) => entry(process, now, process.pid === chosen)),
    found.length > MOST_SHOWN && h("p", {}, `and ${found.length - MOST_SHOWN} more`),
    unwatched.length > 0 && h("h2", {}, "Not watched"),
    ...unwatched.map(({ count, reason, pids }) => {
      const few = pids.length > 0 && pids.length <= 4;
      const who = few ? `PID ${pids.join(", ")}` : counted(count, "process", "processes");
      return h("p", { class: "unwatched" }, h("b", {}, who), `: ${reason}`);
    }),
  );
}

function entry(process: Summary, now: Second, isChosen: boolean): HTMLElement {
  const [state, words] = standing(process, now);
  const vital = (value: string, label: string) => h("span", {}, `${label} `, h("b", {}, value));
  return h(
    "a",
    { href: `#pid=${process.pid}`, class: state, "aria-current": String(isChosen) },
    h("div", { class: "name" }, h("b", {}, process.service), h("span", {}, String(process.pid))),
    ...words.map((line) => h("div", { class: "state" }, line)),
    h(
      "div",
      { class: "vitals" },
      vital(amount(process.runnable, "mean"), "runnable"),
      vital(amount(process.latency_p99, "seconds"), "p99"),
      vital(amount(process.cpu, "mean"), "CPU"),
    ),
  );
}

function standing(process: Summary, now: Second): [state: string, words: string[]] {
  if (process.unreadable) return ["doubt", [`Cannot be read: ${process.unreadable}`]];
  if (process.findings.length) return ["trouble", process.findings.map((f) => f.description)];
  if (!process.last_trouble) return [process.is_judged ? "well" : "new", []];
  const [cause, ended] = process.last_trouble;
  return ["doubt", [`${cause}, ${span(now - ended)} ago`]];
}
