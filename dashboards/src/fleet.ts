// Every service. No query here reads a bucket or a per-P series, so each costs a few series a
// process however large the fleet.

import { lines } from "./charts.js";
import { anyHost, FLEET, page, SERVICE } from "./dashboard.js";
import { figure, table } from "./figures.js";
import { link, type Panel, type Unit } from "./panel.js";
import { hosts, PROCESS, type Scope, topTen } from "./promql.js";

interface Signal {
  title: string;
  description: string;
  unit: Unit;
  /** The signal for each process. */
  value: (scope: Scope) => string;
  limit?: number;
  signed?: boolean;
}

const pressure: Signal = {
  title: "Pressure",
  description: "The share of time in which some goroutine was ready and not running.",
  unit: "share",
  value: (s) => s.rate("gmp_pressure_seconds_total"),
};
const runnable: Signal = {
  title: "Runnable per P",
  description: "The mean number of goroutines that wait for each P.",
  unit: "count",
  value: (s) => s.mean("gmp_runqueue_depth"),
  limit: 10,
};
const latency: Signal = {
  title: "Mean latency",
  description: "The mean time from runnable to running. Without it, go by the runnable per P.",
  unit: "seconds",
  value: (s) => s.mean("gmp_schedule_latency_seconds"),
};
const lateness: Signal = {
  title: "Timer lateness",
  description: "How overdue the earliest timer is on average. Long-running goroutines show here.",
  unit: "seconds",
  value: (s) => s.mean("gmp_timer_lateness_seconds"),
};
const kernelWait: Signal = {
  title: "Kernel wait",
  description: "A thread's wait for a CPU, per time slice. Milliseconds mean a quota or neighbour.",
  unit: "seconds",
  value: (s) => s.kernelWait(),
};
const throttled: Signal = {
  title: "Throttled",
  description: "Seconds a second for which a CPU quota held the process back.",
  unit: "count",
  value: (s) => s.rate("gmp_cpu_throttled_seconds_total"),
};
const mutex: Signal = {
  title: "Mutex waiters",
  description: "The mean number of goroutines that wait for a mutex.",
  unit: "count",
  value: (s) => s.rate("gmp_mutex_wait_seconds_total"),
};
const stopped: Signal = {
  title: "World stopped",
  description: "The share of time in which no goroutine could run.",
  unit: "share",
  value: (s) => s.rate("gmp_stop_the_world_seconds_total"),
  limit: 0.05,
};
const goroutineGrowth: Signal = {
  title: "Goroutine growth",
  description: "The slope of the number of goroutines. One that stays above zero is a leak.",
  unit: "perSecond",
  value: (s) => s.slope("gmp_goroutines"),
  signed: true,
};
const threads: Signal = {
  title: "Threads",
  description: "Ms of every state. Blocking system calls make them pile up.",
  unit: "count",
  value: (s) => s.total("gmp_threads"),
  limit: 500,
};
const starts: Signal = {
  title: "Starts a minute",
  description: "A service that keeps crashing shows here, even if it never lives to be watched.",
  unit: "count",
  value: (s) => s.starts(),
  limit: 2,
};

function worstServices({ value, description, ...signal }: Signal, width: number): Panel {
  return lines({
    ...signal,
    description: `${description} The ten highest services, each by its worst process.`,
    width,
    series: { "{{service}}": topTen("service", value) },
    links: [link("Open the service", SERVICE, { service: "__field.labels.service" })],
  });
}

const openService = { service: link("Open", SERVICE, { service: "__data.fields.service" }) };
const found = `${hosts.series("gmp_finding")} == 1`;

const overview = [
  figure({
    title: "Services",
    description: "Services with at least one observed process.",
    width: 6,
    unit: "count",
    expr: `count(count by (service) (${hosts.series("gmp_process_info")}))`,
  }),
  figure({
    title: "Processes",
    description: "Go and gmp-runtime processes that an agent observes.",
    width: 6,
    unit: "count",
    expr: `sum(${hosts.series("gmp_agent_processes", 'state="observed"')})`,
  }),
  figure({
    title: "Processes in trouble",
    description: "Processes for which an agent names a cause.",
    width: 6,
    unit: "count",
    limit: 1,
    expr: `sum(max by (${PROCESS}) (${hosts.series("gmp_finding")}))`,
  }),
  figure({
    title: "Processes not seen",
    description: "Processes that an agent found and cannot read. The agent dashboard says where.",
    width: 6,
    unit: "count",
    limit: 1,
    expr: `sum(${hosts.series("gmp_agent_processes", 'state!="observed"')})`,
  }),
  table({
    title: "Services by pressure",
    description: "Each column is the service's worst process. A click opens the service.",
    width: 17,
    columns: Object.fromEntries(
      [pressure, runnable, latency, kernelWait, mutex, stopped].map(({ title, value, ...rest }) => [
        title,
        { ...rest, expr: `max by (service, runtime) (${value(hosts)})` },
      ]),
    ),
    links: openService,
  }),
  table({
    title: "Findings",
    description: "The causes that the agents name now, and in how many processes.",
    width: 7,
    whenAbsent: "None",
    columns: { Processes: { unit: "count", expr: `count by (service, cause) (${found})` } },
    links: openService,
  }),
];

export const fleet = page({
  uid: FLEET,
  title: "gmp / Fleet",
  description: "Which services wait most inside their schedulers.",
  variables: [anyHost],
  rows: {
    "Who is waiting?": [
      ...overview,
      ...[pressure, runnable, latency, lateness].map((signal) => worstServices(signal, 6)),
    ],
    "What for?": [kernelWait, throttled, mutex, stopped].map((signal) => worstServices(signal, 6)),
    "What is growing?": [goroutineGrowth, threads, starts].map((signal) =>
      worstServices(signal, 8),
    ),
  },
});
