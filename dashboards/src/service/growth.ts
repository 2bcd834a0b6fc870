// How many goroutines there are, and the processes that hold them.

import { lines } from "../charts.js";
import { SERVICE } from "../dashboard.js";
import { table } from "../figures.js";
import { link } from "../panel.js";
import { PROCESS, replicas as s, wholeService } from "../promql.js";
import { GO_ONLY } from "./absent.js";

export const growth = [
  lines({
    title: "Goroutines",
    description: "Live goroutines. A leak is steady growth, not a large number.",
    width: 6,
    unit: "count",
    series: { live: `sum(${s.series("gmp_goroutines")})` },
  }),
  lines({
    title: "Waiting goroutines",
    description:
      "Parked goroutines by what they wait for. `gmp-agent goroutines PID` gives their stacks.",
    width: 6,
    unit: "count",
    stacked: true,
    series: { "{{reason}}": `sum by (reason) (${s.series("gmp_goroutines_waiting")})` },
  }),
  lines({
    title: "Goroutines started",
    description: "For a server that starts one for each request, this follows its load.",
    width: 6,
    unit: "perSecond",
    series: { started: `sum(${s.rate("gmp_goroutines_created_total")})` },
  }),
  lines({
    title: "Calls to C",
    description: "Each cgo call holds a thread for as long as it lasts.",
    width: 6,
    whenAbsent: GO_ONLY,
    unit: "perSecond",
    series: { calls: `sum(${s.rate("gmp_cgo_calls_total")})` },
  }),
];

/** `expr` for each process, labelled with what a person needs to find that process. */
function withInfo(expr: string): string {
  const info = `${s.series("gmp_process_info")} * on (${PROCESS}) group_left ()`;
  return `max by (instance, replica, pid, version) (${info} sum by (${PROCESS}) (${expr}))`;
}

export const processes = [
  table({
    title: "Processes",
    description: "Each chosen process, with the PID to give to `gmp-agent explain` on its host.",
    width: 16,
    columns: {
      Pressure: { unit: "share", expr: withInfo(s.rate("gmp_pressure_seconds_total")) },
      Ps: { unit: "count", expr: withInfo(s.series("gmp_maxprocs")) },
      Cores: { unit: "count", expr: withInfo(s.rate("gmp_cpu_seconds_total")) },
      Goroutines: { unit: "count", expr: withInfo(s.series("gmp_goroutines")) },
      Threads: { unit: "count", limit: 500, expr: withInfo(s.series("gmp_threads")) },
    },
    links: {
      pid: link("This process alone", SERVICE, {
        service: "service",
        instance: "__data.fields.instance",
        replica: "__data.fields.replica",
      }),
    },
  }),
  lines({
    title: "Starts a minute",
    description:
      "How often each of the service's executables starts, on the host where it does so most. " +
      "A process that keeps crashing may be in no other panel.",
    width: 8,
    unit: "count",
    limit: 2,
    series: { "{{exe}}": `max by (exe) (${wholeService.starts()})` },
  }),
];
