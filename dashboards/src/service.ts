// One service. Its rows follow the questions of a diagnosis, from the symptom to the cause.

import { anyOf, oneOf, page, SERVICE } from "./dashboard.js";
import { datasource } from "./panel.js";
import { replicas } from "./promql.js";
import { blocking } from "./service/blocking.js";
import { cpu } from "./service/cpu.js";
import { growth, processes } from "./service/growth.js";
import { missing } from "./service/missing.js";
import { latency, queues } from "./service/queues.js";
import { stealing } from "./service/stealing.js";

const info = replicas.series("gmp_process_info");

/** A service that keeps crashing may have starts and no process. */
const ANY_TRACE = '__name__=~"gmp_process_info|gmp_service_starts_total"';

export const service = page({
  uid: SERVICE,
  title: "gmp / Service",
  description: "Where one service's goroutines wait inside the scheduler, and why.",
  variables: [
    oneOf("service", `{${ANY_TRACE}, job=~"$job"}`),
    anyOf("instance", `{${ANY_TRACE}, job=~"$job", service="$service"}`),
    anyOf("replica", 'gmp_process_info{job=~"$job", instance=~"$instance", service="$service"}'),
  ],
  annotations: [
    {
      name: "New processes",
      datasource,
      enable: true,
      iconColor: "blue",
      expr: `${info} unless ${info} offset 1m`,
      step: "1m",
      titleFormat: "First seen: PID {{pid}} on {{instance}}",
    },
  ],
  rows: {
    "Why is a panel empty?": missing,
    "Run queues": queues,
    "How long do goroutines wait?": latency,
    "Is it the process, its quota or a neighbour?": cpu,
    "Is it a lock, a system call or a stop of the world?": blocking,
    "Looking for work": stealing,
    "What is growing?": growth,
    Processes: processes,
  },
});
