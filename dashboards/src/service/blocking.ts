// Waits that are not in a run queue.

import { distribution, lines } from "../charts.js";
import { replicas as s } from "../promql.js";
import { EBPF_OR_BUDGET, NEEDS_EBPF } from "./absent.js";

const FUTEX = "gmp_futex_wait_seconds";

export const blocking = [
  lines({
    title: "Goroutines waiting for a mutex",
    description:
      "Seconds of mutex wait a second, which is the mean number of waiters. " +
      "Contention shows here, and not in the rate of futex calls.",
    width: 8,
    unit: "count",
    series: { waiters: `sum(${s.rate("gmp_mutex_wait_seconds_total")})` },
  }),
  lines({
    title: "Threads",
    description: "Ms by what they do. Each blocking system call holds a thread of its own.",
    width: 8,
    unit: "count",
    stacked: true,
    series: { "{{state}}": `sum by (state) (${s.series("gmp_threads")})` },
  }),
  lines({
    title: "World stopped",
    description: "The share of time in which no goroutine could run, in the worst process.",
    width: 8,
    unit: "share",
    limit: 0.05,
    series: { "worst process": `max(${s.rate("gmp_stop_the_world_seconds_total")})` },
  }),
  distribution({
    title: "Futex wait of idle threads",
    description:
      "How long an M with no work slept. Long sleeps are healthy; " +
      "thousands of very short ones are wake-up churn.",
    width: 6,
    whenAbsent: EBPF_OR_BUDGET,
    buckets: s.buckets(FUTEX, 'kind="idle"'),
  }),
  lines({
    title: "Futex wait, p99",
    description:
      "Until the thread runs again. The kinds that can hurt are locked (an M that waits for " +
      "its own goroutine) and other (locks in the runtime or in C).",
    width: 6,
    whenAbsent: EBPF_OR_BUDGET,
    unit: "seconds",
    logarithmic: true,
    series: {
      "{{kind}}": `histogram_quantile(0.99, sum by (kind, le) (${s.rate(`${FUTEX}_bucket`)}))`,
    },
  }),
  lines({
    title: "Futex waits",
    description: "Finished waits. A high rate alone is no fault: a healthy server makes thousands.",
    width: 6,
    whenAbsent: EBPF_OR_BUDGET,
    unit: "perSecond",
    stacked: true,
    series: { "{{kind}}": `sum by (kind) (${s.rate(`${FUTEX}_count`)})` },
  }),
  lines({
    title: "Threads in a futex wait",
    description: "Waits that have not finished, and so are in no histogram yet.",
    width: 6,
    whenAbsent: NEEDS_EBPF,
    unit: "count",
    stacked: true,
    series: { "{{kind}}": `sum by (kind) (${s.series("gmp_futex_waiters")})` },
  }),
];
