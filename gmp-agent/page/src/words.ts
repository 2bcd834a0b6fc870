// Figures and times as people read them, for what the page draws by itself.

import type { Second, Unit } from "./api.ts";

const formats = [2, 1, 0].map(
  (digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }),
);
const number = (value: number) => formats[value < 1 ? 0 : value < 10 ? 1 : 2]?.format(value) ?? "";

export function amount(value: number | null | undefined, unit: Unit): string {
  if (value == null) return "–";
  if (unit === "share") return `${number(value * 100)}%`;
  if (unit !== "seconds") return number(value);
  if (value === 0) return "none";
  // A quantile stops at the last bound of its histogram.
  if (value > 4.29) return `≥${number(value)} s`;
  if (value < 0.9995e-3) return `${number(value * 1e6)} µs`;
  return value < 0.9995 ? `${number(value * 1e3)} ms` : `${number(value)} s`;
}

export const clock = (second: Second) => new Date(second * 1000).toTimeString().slice(0, 8);

export const span = (seconds: number) =>
  seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;

export const counted = (count: number, one: string, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const reason = (error: unknown) => (error instanceof Error ? error.message : String(error));
