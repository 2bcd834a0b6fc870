// What the scheduler itself does: spinning, stealing and moving Ps.

import { lines } from "../charts.js";
import { replicas as s } from "../promql.js";
import { GMP_ONLY } from "./absent.js";

export const stealing = [
  lines({
    title: "Spinning threads",
    description:
      "The mean number of Ms that hold a P and look for work, " +
      "which is the cores that the search burns.",
    width: 8,
    unit: "count",
    series: { spinning: `sum(${s.rate("gmp_spinning_seconds_total")})` },
  }),
  lines({
    title: "Steals",
    description: "Searches of the other Ps by their result, and the goroutines that they moved.",
    width: 8,
    whenAbsent: GMP_ONLY,
    unit: "perSecond",
    series: {
      "{{result}}": `sum by (result) (${s.rate("gmp_steal_attempts_total")})`,
      "goroutines moved": `sum(${s.rate("gmp_p_stolen_total")})`,
    },
  }),
  lines({
    title: "Goroutines per steal",
    description: "A thief takes half a queue. Many steals of one mean that work arrives in drips.",
    width: 8,
    whenAbsent: GMP_ONLY,
    unit: "count",
    series: {
      mean: `sum(${s.rate("gmp_steal_size_sum")}) / (sum(${s.rate("gmp_steal_size_count")}) > 0)`,
    },
  }),
  lines({
    title: "Where Ps find work",
    description: "Goroutines put on a P, by where they came from. runnext and local are cheapest.",
    width: 8,
    whenAbsent: GMP_ONLY,
    unit: "perSecond",
    stacked: true,
    series: { "{{source}}": `sum by (source) (${s.rate("gmp_schedules_total")})` },
  }),
  lines({
    title: "Status changes",
    description: "Calls of casgstatus, by the status before and after.",
    width: 8,
    whenAbsent: GMP_ONLY,
    unit: "perSecond",
    series: { "{{from}} → {{to}}": `sum by (from, to) (${s.rate("gmp_transitions_total")})` },
  }),
  lines({
    title: "Preemptions and hand-offs",
    description:
      "Goroutines that ran too long and were made to give way and, on gmp-runtime, " +
      "Ps that moved to another thread.",
    width: 8,
    unit: "perSecond",
    series: {
      preemptions: `sum(${s.rate("gmp_preemptions_total")})`,
      "hand-offs": `sum(${s.rate("gmp_handoffs_total")})`,
    },
  }),
];
