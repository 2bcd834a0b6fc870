// Asks the agent once a second while the page can be seen, and answers to the user.

import { chosenPid, keepToken, takeToken, token } from "./address.ts";
import { api, type Legend, type Overview } from "./api.ts";
import { byId, onChoice, show } from "./dom.ts";
import { showList } from "./list.ts";
import { ProcessView } from "./process.ts";
import { readStacks } from "./stacks.ts";
import { clock, reason } from "./words.ts";

const POLL_MS = 1000;

let legend: Legend | undefined;
let overview: Overview | undefined;
let view: ProcessView | undefined;
let wake = () => {};

function notify(words?: string): void {
  show(byId("notice"), words);
  byId("notice").hidden = !words;
  document.body.classList.toggle("stale", Boolean(words));
}

async function poll(): Promise<void> {
  legend ??= await api.legend();
  overview = await api.overview();
  const { processes, is_trusted } = overview;
  // The worst process is chosen once. It does not change under the reader's eyes.
  const pid = chosenPid() ?? view?.pid ?? processes[0]?.pid;
  if (pid !== view?.pid) {
    view?.close();
    view = pid === undefined ? undefined : new ProcessView(pid, legend);
  }
  showList(overview, pid);
  byId("empty").hidden = pid !== undefined;
  byId("unlock").hidden = is_trusted;
  byId("walk").hidden = !is_trusted;
  byId("refused").hidden = !token();
  const isWatched = processes.some((process) => process.pid === pid);
  if (isWatched) await view?.refresh(is_trusted);
  notify(view && !isWatched ? `Process ${pid} has ended, or is not watched.` : undefined);
}

async function pollForEver(): Promise<never> {
  for (;;) {
    const pause = new Promise<void>((resolve) => {
      wake = resolve;
      setTimeout(resolve, POLL_MS);
    });
    try {
      if (!document.hidden) await poll();
    } catch (error) {
      const shown = overview ? ` This is what it said at ${clock(overview.now)}.` : "";
      notify(`The agent does not answer (${reason(error).trim()}).${shown} Trying again…`);
    }
    await pause;
  }
}

addEventListener("hashchange", () => {
  takeToken();
  wake();
});
addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement || event.altKey || event.metaKey) return;
  const seconds = event.shiftKey ? 10 : 1;
  if (event.key === "ArrowLeft") view?.step(-seconds);
  if (event.key === "ArrowRight") view?.step(seconds);
  if (event.key === "Escape") view?.pin();
});
document.addEventListener("visibilitychange", () => wake());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => view?.repaint());
byId("filter").addEventListener("input", () => overview && showList(overview, view?.pid));
byId("live").addEventListener("click", () => view?.pin());
byId("walk").addEventListener("click", () => view && readStacks(view.pid));
byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId<HTMLInputElement>("token").value);
  byId<HTMLFormElement>("unlock").reset();
  wake();
});
onChoice(byId("ranges"), "range", (seconds) => view?.setRange(seconds));
onChoice(byId("process"), "at", (second) => {
  view?.pin(second);
  scrollTo({ top: 0 });
});

show(byId("host"), location.host);
takeToken();
void pollForEver();
