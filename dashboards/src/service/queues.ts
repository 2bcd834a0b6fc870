// Who is waiting, and for how long.

import { bands, distribution, lines, perP } from "../charts.js";
import { PROCESS, replicas as s } from "../promql.js";
import { GMP_ONLY, NO_LATENCY, PER_P } from "./absent.js";

const meanLength = s.rate("gmp_p_runqueue_seconds_total");

export const queues = [
  perP({
    title: "Mean run queue of each P",
    description:
      "Goroutines that are ready and wait on each P, bursts between scrapes included. " +
      "One hot row is a P stuck behind a long goroutine; all rows hot is overload. " +
      "With several processes chosen, a row is the worst of them.",
    width: 12,
    whenAbsent: PER_P,
    unit: "count",
    cell: "Goroutines",
    expr: `max by (p) (${meanLength})`,
  }),
  lines({
    title: "Run queue of each P",
    description:
      "The length of each P's queue at the moment of the scrape, runnext included. " +
      "A queue holds 257 at most; the rest spills into the global queue.",
    width: 12,
    whenAbsent: PER_P,
    unit: "count",
    series: { "P{{p}}": `max by (p) (${s.series("gmp_p_runqueue_length")})` },
  }),
  bands({
    title: "Findings",
    description:
      "The causes that the agent names, in any chosen process. " +
      "`gmp-agent explain PID` on the host gives the evidence and what to do.",
    width: 12,
    name: "{{cause}}",
    expr: `max by (cause) (${s.series("gmp_finding")})`,
    0: { text: "clear", color: "#80808030" },
    1: { text: "found", color: "red" },
  }),
  lines({
    title: "Global run queue",
    description:
      "Goroutines that no P has taken, in the worst process. " +
      "A busy P looks here only once in 61 turns, so these wait longest.",
    width: 6,
    unit: "count",
    series: {
      mean: `max(${s.rate("gmp_global_runqueue_seconds_total")})`,
      "at the scrape": `max(${s.series("gmp_global_runqueue_length")})`,
    },
  }),
  lines({
    title: "Imbalance",
    description:
      "The longest mean queue less the shortest, in the worst process. " +
      "Only a P with nothing to run steals, so busy Ps stay uneven.",
    width: 6,
    whenAbsent: PER_P,
    unit: "count",
    series: {
      goroutines: `max(max by (${PROCESS}) (${meanLength}) - min by (${PROCESS}) (${meanLength}))`,
    },
  }),
];

function percentiles(histogram: string): Record<string, string> {
  return { p50: s.quantile(0.5, histogram), p99: s.quantile(0.99, histogram) };
}

export const latency = [
  lines({
    title: "Scheduling latency",
    description:
      "From runnable to running. Trust p99: in overload the median can stay low, " +
      "because a new goroutine runs next while old ones starve.",
    width: 8,
    unit: "seconds",
    logarithmic: true,
    limit: 0.05,
    whenAbsent: NO_LATENCY,
    series: percentiles("gmp_schedule_latency_seconds"),
  }),
  distribution({
    title: "Scheduling latency, in full",
    description: "Waits for a P by their length. Go records only a sample of them.",
    width: 8,
    whenAbsent: NO_LATENCY,
    buckets: s.buckets("gmp_schedule_latency_seconds"),
  }),
  lines({
    title: "Pressure",
    description:
      "The share of time in which some goroutine was ready and not running. " +
      "A busy batch job uses every core and still has none.",
    width: 8,
    unit: "share",
    series: {
      "worst process": `max(${s.rate("gmp_pressure_seconds_total")})`,
      mean: `avg(${s.rate("gmp_pressure_seconds_total")})`,
    },
  }),
  lines({
    title: "Runnable goroutines per P",
    description:
      "Sampled on a clock, so a stuck P counts as much as a lively one. " +
      "Overload shows here even where latency is not measured.",
    width: 8,
    unit: "count",
    limit: 10,
    series: {
      "mean of the worst process": `max(${s.mean("gmp_runqueue_depth")})`,
      p99: s.quantile(0.99, "gmp_runqueue_depth"),
    },
  }),
  lines({
    title: "Timer lateness",
    description:
      "How overdue the earliest timer is. Goroutines that run long without yielding show here, " +
      "and not in scheduling latency.",
    width: 8,
    unit: "seconds",
    logarithmic: true,
    limit: 0.01,
    series: percentiles("gmp_timer_lateness_seconds"),
  }),
  lines({
    title: "Length of a run",
    description: "How long a goroutine ran at a stretch. The rest of its queue waits that long.",
    width: 8,
    whenAbsent: GMP_ONLY,
    unit: "seconds",
    logarithmic: true,
    series: percentiles("gmp_run_seconds"),
  }),
];
