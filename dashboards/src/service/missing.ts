// How many of the chosen processes lack the series of the heat maps, which cannot say so themselves.

import { figure } from "../figures.js";
import type { Panel } from "../panel.js";
import { PROCESS, replicas as s } from "../promql.js";

/** Counts the processes that have the metric `has` and not the metric `lacks`. */
function without(title: string, description: string, has: string, lacks: string): Panel {
  const processes = `${s.series(has)} unless on (${PROCESS}) ${s.series(lacks)}`;
  const expr = `count(count by (${PROCESS}) (${processes})) or vector(0)`;
  return figure({ title, description, width: 6, unit: "count", limit: 1, expr });
}

const BUDGET = "The agent is over its series budget, and takes these from the quietest processes.";

export const missing = [
  without("Per-P series over budget", BUDGET, "gmp_process_info", "gmp_p_runqueue_length"),
  without("Futex waits over budget", BUDGET, "gmp_futex_waiters", "gmp_futex_wait_seconds_count"),
  without(
    "Futex waits lack eBPF",
    "Processes that the agent samples from user space. `gmp-agent doctor` says why.",
    "gmp_process_info",
    "gmp_futex_waiters",
  ),
  without(
    "Latency not measured",
    "Processes with no histogram of scheduling latency. On gmp-runtime it needs the probes, " +
      "and far over its series budget the agent drops it.",
    "gmp_process_info",
    "gmp_schedule_latency_seconds_count",
  ),
];
