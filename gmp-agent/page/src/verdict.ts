// What is wrong with one process, in words: its findings, the five answers, and what came before.

import type { Answer, Detail, Episode, Problem } from "./api.ts";
import { byId, h, show } from "./dom.ts";
import { clock, span } from "./words.ts";

export function showFindings(detail: Detail, findings: Problem[], isLive: boolean): void {
  const { unreadable } = detail.process;
  const calm = (state: string, words: string) => h("div", { class: `calm ${state}` }, words);
  const when = isLive ? "now" : `at ${clock(detail.at)}`;
  const last = detail.episodes.toSorted((a, b) => a.end - b.end).at(-1);
  const nothing = () => {
    if (isLive && unreadable) return calm("doubt", `This process cannot be read: ${unreadable}.`);
    if (!detail.is_judged) {
      return calm("", isLive ? "Measuring…" : `No cause was looked for ${when}.`);
    }
    const line = calm("well", `No cause of trouble is found ${when}.`);
    if (isLive && last) line.append(visit(last, `See the ${last.cause} of ${clock(last.start)}`));
    return line;
  };
  show(byId("findings"), ...(findings.length ? findings.map(finding) : [nothing()]));
}

function finding({ cause, description, points, advice }: Problem): HTMLElement {
  return h(
    "div",
    { class: "finding" },
    h("h2", {}, h("span", { class: "cause" }, cause), description),
    h("ul", {}, ...points.map((point) => h("li", {}, point))),
    h("p", { class: "advice" }, h("b", {}, "What to do "), ...withCode(advice)),
  );
}

/** Advice puts commands in backticks. */
const withCode = (text: string) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

export function showAnswers(answers: Answer[]): void {
  const cards = answers.map(({ question, verdict, is_trouble, facts }, index) => {
    // The last question is about what is absent, so there the reasons are the facts.
    const isReasons = index === answers.length - 1;
    const rows = facts.map(({ label, text, is_absent }) => {
      const value = is_absent && !isReasons ? "absent" : text;
      const attributes = is_absent ? { class: "absent", title: text } : undefined;
      return h("div", attributes ?? {}, h("dt", {}, label), h("dd", {}, value));
    });
    return h(
      "div",
      { class: is_trouble ? "card answer trouble" : "card answer" },
      h("h2", {}, question),
      h("p", {}, verdict),
      h("dl", isReasons ? { class: "reasons" } : {}, ...rows),
    );
  });
  show(byId("answers"), ...cards);
}

export function showEpisodes(episodes: Episode[]): void {
  const section = byId("episodes");
  section.hidden = !episodes.length;
  const row = (episode: Episode) =>
    h(
      "li",
      {},
      visit(episode, `${clock(episode.start)}, for ${span(episode.end - episode.start)}`),
      h("span", { class: "cause" }, episode.cause),
      h("span", {}, episode.evidence),
    );
  show(
    section,
    h("header", {}, h("h2", {}, "Trouble in the last 15 minutes")),
    h("ol", {}, ...episodes.toReversed().map(row)),
  );
}

/** A cause is cleared some seconds after it ends, so its start is the surer side. */
function visit({ start }: Episode, words: string): HTMLElement {
  return h("button", { type: "button", class: "link", "data-at": String(start) }, words);
}
