// What the three dashboards share: variables, links to each other, and the layout of rows.

import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { datasource, type Panel } from "./panel.js";

export const FLEET = "gmp-fleet";
export const SERVICE = "gmp-service";
export const AGENT = "gmp-agent";

const TAG = "gmp";
const GRID_WIDTH = 24;

/** A choice of one value that `label` has on `series`. */
export function oneOf(label: string, series: string): dashboard.VariableModel {
  return {
    type: dashboard.VariableType.Query,
    name: label,
    datasource,
    query: `label_values(${series}, ${label})`,
    refresh: dashboard.VariableRefresh.OnTimeRangeChanged,
    sort: dashboard.VariableSort.AlphabeticalAsc,
  };
}

/** A choice of any of those values, at first all. */
export function anyOf(label: string, series: string): dashboard.VariableModel {
  return {
    ...oneOf(label, series),
    multi: true,
    includeAll: true,
    // Without it Grafana would spell out every host of the fleet in each query.
    allValue: ".+",
    current: { text: "All", value: "$__all" },
  };
}

/** Places each row's panels from left to right, in lines that fill the grid. */
function layOut(rows: Record<string, Panel[]>): (dashboard.Panel | dashboard.RowPanel)[] {
  const placed: (dashboard.Panel | dashboard.RowPanel)[] = [];
  let y = 0;
  for (const [title, panels] of Object.entries(rows)) {
    const gridPos = { x: 0, y, w: GRID_WIDTH, h: 1 };
    placed.push({
      id: placed.length + 1,
      type: "row",
      title,
      gridPos,
      collapsed: false,
      panels: [],
    });
    y += 1;
    let x = 0;
    for (const panel of panels) {
      placed.push({ id: placed.length + 1, ...panel, gridPos: { ...panel.gridPos, x, y } });
      x += panel.gridPos.w;
      if (x === GRID_WIDTH) {
        x = 0;
        y += panel.gridPos.h;
      }
    }
    if (x !== 0) {
      throw new Error(`the panels of "${title}" do not fill their lines`);
    }
  }
  return placed;
}

interface Page {
  uid: typeof FLEET | typeof SERVICE | typeof AGENT;
  title: string;
  description: string;
  /** After `datasource` and `job`. */
  variables: dashboard.VariableModel[];
  annotations?: dashboard.AnnotationQuery[];
  /** Panels by the title of their row. */
  rows: Record<string, Panel[]>;
}

export function page({ variables, annotations, rows, ...names }: Page): dashboard.Dashboard {
  return {
    ...names,
    tags: [TAG],
    schemaVersion: 38,
    editable: true,
    graphTooltip: dashboard.DashboardCursorSync.Crosshair,
    time: { from: "now-30m", to: "now" },
    refresh: "30s",
    links: [
      {
        ...dashboard.defaultDashboardLink(),
        title: "gmp",
        type: dashboard.DashboardLinkType.Dashboards,
        tags: [TAG],
        includeVars: true,
        keepTime: true,
      },
    ],
    templating: {
      list: [
        { type: dashboard.VariableType.Datasource, name: "datasource", query: datasource.type },
        anyOf("job", "gmp_agent_build_info"),
        ...variables,
      ],
    },
    annotations: { list: annotations ?? [] },
    panels: layOut(rows),
  };
}

/** The choice among all hosts that run an agent. */
export const anyHost = anyOf("instance", 'gmp_agent_build_info{job=~"$job"}');
