// Writes grafana/*.json. With --check it writes nothing, and fails where a file is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { agent } from "./agent.js";
import { fleet } from "./fleet.js";
import { service } from "./service.js";

for (const dashboard of [fleet, service, agent]) {
  const path = `grafana/${dashboard.uid}.json`;
  const json = `${JSON.stringify(dashboard, null, 2)}\n`;
  if (!process.argv.includes("--check")) {
    writeFileSync(path, json);
  } else if (readFileSync(path, "utf8") !== json) {
    console.error(`${path} is not what its source builds: run \`npm run build\` in dashboards/`);
    process.exitCode = 1;
  }
}
