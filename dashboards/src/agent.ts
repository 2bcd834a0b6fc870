// The agents themselves: what they cannot see, and what they cost.

import { bands, lines } from "./charts.js";
import { AGENT, anyHost, FLEET, page } from "./dashboard.js";
import { table } from "./figures.js";
import { link } from "./panel.js";
import { hosts as s, topTen } from "./promql.js";

const perHost = (expr: string) => `sum by (instance) (${expr})`;
const processes = (state: string) => perHost(s.series("gmp_agent_processes", `state="${state}"`));
const missingFeatures = perHost(`1 - ${s.series("gmp_agent_feature")}`);

const blindSpots = [
  table({
    title: "Hosts",
    description:
      "On the host, `gmp-agent procs` says why a process is denied or unsupported, " +
      "and `gmp-agent doctor` how to get a missing feature.",
    width: 24,
    columns: {
      Denied: { unit: "count", limit: 1, expr: processes("denied") },
      Unsupported: { unit: "count", limit: 1, expr: processes("unsupported") },
      Postponed: { unit: "count", limit: 1, expr: processes("postponed") },
      Observed: { unit: "count", expr: processes("observed") },
      "Features missing": { unit: "count", limit: 1, expr: missingFeatures },
      "Threads stalled": {
        unit: "count",
        limit: 1,
        expr: perHost(s.series("gmp_agent_stalled_threads")),
      },
      "Series dropped": {
        unit: "count",
        limit: 1,
        expr: perHost(s.series("gmp_agent_dropped_series")),
      },
    },
    links: { instance: link("Its services", FLEET, { instance: "__data.fields.instance" }) },
  }),
  lines({
    title: "Processes",
    description:
      "Denied ones need more privilege. Unsupported ones have a binary it cannot read. " +
      "Postponed ones wait until the agent has descriptors or memory for them.",
    width: 6,
    unit: "count",
    stacked: true,
    series: { "{{state}}": `sum by (state) (${s.series("gmp_agent_processes")})` },
  }),
  bands({
    title: "eBPF features",
    description:
      "Red where any chosen host lacks it. Without the sampler the agent samples from user " +
      "space; without the probes or futex program, their metrics are absent; " +
      "without starts, it misses processes that end at once.",
    width: 6,
    name: "{{feature}}",
    expr: `min by (feature) (${s.series("gmp_agent_feature")})`,
    0: { text: "missing", color: "red" },
    1: { text: "working", color: "green" },
  }),
  lines({
    title: "Series dropped",
    description:
      "Over its budget an agent takes from the quietest processes: per-P series and histograms, " +
      "then the histograms that alerts read, then all the rest.",
    width: 6,
    unit: "count",
    stacked: true,
    series: { "{{tier}}": `sum by (tier) (${s.series("gmp_agent_dropped_series")})` },
  }),
  lines({
    title: "Errors",
    description:
      "A few samples and observations fail as processes end. A panic is a bug, and a shortage is " +
      "of descriptors or memory. The journal has the messages.",
    width: 6,
    unit: "perSecond",
    series: { "{{kind}}": `sum by (kind) (${s.rate("gmp_agent_errors_total")})` },
  }),
];

const cost = [
  lines({
    title: "CPU",
    description: "The agent's own use of one core, on the ten dearest hosts.",
    width: 8,
    unit: "share",
    series: { "{{instance}}": topTen("instance", (h) => h.rate("gmp_agent_cpu_seconds_total")) },
  }),
  lines({
    title: "Memory",
    description: "The agent's resident memory, on the ten dearest hosts.",
    width: 8,
    unit: "bytes",
    series: { "{{instance}}": topTen("instance", (h) => h.peak("gmp_agent_resident_bytes")) },
  }),
  lines({
    title: "Series",
    description: "What each scrape hands to Prometheus, on the ten dearest hosts.",
    width: 8,
    unit: "count",
    series: { "{{instance}}": topTen("instance", (h) => h.peak("gmp_agent_series")) },
  }),
  lines({
    title: "Probe hits",
    description: "Each hit costs the watched program microseconds, so the runtime caps the rate.",
    width: 8,
    unit: "perSecond",
    stacked: true,
    series: { "{{probe}}": `sum by (probe) (${s.rate("gmp_agent_probe_hits_total")})` },
  }),
  lines({
    title: "Samples",
    description: "Reads of a scheduler. A process that has not run needs none.",
    width: 8,
    unit: "perSecond",
    series: { samples: `sum(${s.rate("gmp_agent_samples_total")})` },
  }),
  lines({
    title: "Agents by version",
    description: "Agents that answer. A step down is one that stopped.",
    width: 8,
    unit: "count",
    stacked: true,
    series: { "{{version}}": `count by (version) (${s.series("gmp_agent_build_info")})` },
  }),
];

export const agent = page({
  uid: AGENT,
  title: "gmp / Agent",
  description: "What the agents cannot see, and what they cost.",
  variables: [anyHost],
  rows: { "What can the agents not see?": blindSpots, "What do they cost?": cost },
});
