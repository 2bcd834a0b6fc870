// What the agent sends. The types mirror those of gmp-agent/src/view.

import { token } from "./address.ts";

export type Second = number;
export type Unit = "count" | "mean" | "seconds" | "share";
export type Load = { busy: number } | { queue: number };

export interface Chart {
  title: string;
  note: string;
  unit: Unit;
  shape: "stacked" | "linear" | "logarithmic";
  least_top: number;
  lines: { figure: string; label: string; is_harmless: boolean }[];
}

export interface Legend {
  span: Second;
  charts: Chart[];
  loads: (Load | null)[];
}

export interface Problem {
  cause: string;
  description: string;
  evidence: string;
  points: string[];
  advice: string;
}

export interface Summary {
  pid: number;
  service: string;
  replica: number;
  build: string;
  unreadable: string | null;
  is_judged: boolean;
  findings: Problem[];
  last_trouble: [cause: string, ended: Second] | null;
  maxprocs: number | null;
  runnable: number | null;
  latency_p99: number | null;
  cpu: number | null;
}

export interface Overview {
  now: Second;
  is_trusted: boolean;
  processes: Summary[];
  unwatched: { count: number; reason: string; pids: number[] }[];
}

export interface Answer {
  question: string;
  verdict: string;
  is_trouble: boolean;
  facts: { label: string; text: string; is_absent: boolean }[];
}

export interface Moment {
  at: Second;
  figures: Record<string, number>;
  /** Null until the rules have run. */
  causes: string[] | null;
  cells: number[];
}

export type Episode = Problem & { start: Second; end: Second };

export interface Detail {
  now: Second;
  process: Summary;
  at: Second;
  is_judged: boolean;
  findings: Problem[];
  answers: Answer[];
  absent: Record<string, string>;
  episodes: Episode[];
  history: Moment[];
}

export interface Frame {
  function: string;
  file: string;
  line: number;
}

export interface Group {
  count: number;
  state: string;
  place: string;
  stack: Frame[];
  remark: string | null;
  created_by: Frame | null;
}

export interface Goroutines {
  total: number;
  omitted: number;
  groups: Group[];
}

/** Longer than the agent gives a walk. */
const WALK_PATIENCE_MS = 15_000;
const PATIENCE_MS = 5_000;

async function get<T>(path: string, patience = PATIENCE_MS): Promise<T> {
  // Not relative to the page's own address, which may hold a password that `fetch` refuses.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), {
    headers: { "X-Gmp-Token": token() },
    signal: AbortSignal.timeout(patience),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const api = {
  legend: () => get<Legend>("legend"),
  overview: () => get<Overview>("processes"),
  detail: (pid: number, since: Second, at?: Second) =>
    get<Detail>(`processes/${pid}?since=${since}${at === undefined ? "" : `&at=${at}`}`),
  explain: (pid: number) => get<Problem[]>(`processes/${pid}/explain`, WALK_PATIENCE_MS),
  goroutines: (pid: number) => get<Goroutines>(`processes/${pid}/goroutines`, WALK_PATIENCE_MS),
};
