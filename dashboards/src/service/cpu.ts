// Whether the Ps are busy, and whether the kernel gives their threads a CPU.

import { lines, perP } from "../charts.js";
import { PROCESS, replicas as s } from "../promql.js";
import { PER_P } from "./absent.js";

const quotas =
  `${s.series("gmp_cpu_limit_cores")} * on (${PROCESS}) group_left (cgroup) ` +
  s.series("gmp_cpu_limit_info");

export const cpu = [
  perP({
    title: "Busy time of each P",
    description:
      "The share of time in which a thread held each P, averaged over the chosen processes. " +
      "Busy Ps that use little CPU mean that the kernel keeps their threads waiting.",
    width: 6,
    whenAbsent: PER_P,
    unit: "share",
    cell: "Busy",
    expr: `avg by (p) (${s.rate("gmp_p_busy_seconds_total")})`,
  }),
  lines({
    title: "CPU cores",
    description:
      "Cores used, beside the number of Ps and the quota, summed over the chosen processes. " +
      "A quota that they share counts once. More Ps than quota invites throttling.",
    width: 6,
    unit: "count",
    series: {
      "{{mode}}": `sum by (mode) (${s.rate("gmp_cpu_seconds_total")})`,
      Ps: `sum(${s.series("gmp_maxprocs")})`,
      quota: `sum(max by (job, instance, cgroup) (${quotas}))`,
    },
  }),
  lines({
    title: "Throttled",
    description:
      "Seconds a second for which the CPU quota held back the worst process's control group. " +
      "The kernel adds up its CPUs, so this can pass 1.",
    width: 6,
    unit: "count",
    series: { "worst process": `max(${s.rate("gmp_cpu_throttled_seconds_total")})` },
  }),
  lines({
    title: "Kernel wait per time slice",
    description:
      "How long a ready thread waited for a CPU. Microseconds: the trouble is inside the " +
      "process. Longer: a quota or a neighbour, and Findings says which.",
    width: 6,
    unit: "seconds",
    series: { "worst process": `max(${s.kernelWait()})` },
  }),
];
