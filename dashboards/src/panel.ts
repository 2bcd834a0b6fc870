// What every kind of panel has.

import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as units from "@grafana/grafana-foundation-sdk/units";

export const datasource = { type: "prometheus", uid: "$datasource" };

/** Grafana takes any string as a unit, and prints one that it does not know as a suffix. */
const UNITS = {
  count: units.Short,
  seconds: units.Seconds,
  share: units.PercentUnit,
  perSecond: units.CountsPerSecond,
  bytes: units.BytesIEC,
  text: units.String,
} as const;

export type Unit = keyof typeof UNITS;

/** Likewise for a panel's type. */
type Kind = "timeseries" | "heatmap" | "stat" | "state-timeline" | "table";

export interface Basics {
  title: string;
  /** What it shows, and what a bad value means. */
  description: string;
  /** Out of 24. */
  width: number;
  /** Shown in place of "No data", where there is a usual reason for that. */
  whenAbsent?: string;
}

/** A panel with a size, and no place yet. */
export type Panel = dashboard.Panel & { gridPos: dashboard.GridPos };

/** What a kind of panel adds to the basics. */
interface Body {
  type: Kind;
  height: number;
  unit: Unit;
  queries: prometheus.DataqueryBuilder[];
  options: object;
  field?: dashboard.FieldConfig;
  overrides?: dashboard.FieldConfigSource["overrides"];
  transformations?: dashboard.DataTransformerConfig[];
}

export function panel(basics: Basics, body: Body): Panel {
  return {
    type: body.type,
    title: basics.title,
    description: basics.description,
    gridPos: { x: 0, y: 0, w: basics.width, h: body.height },
    datasource,
    targets: body.queries.map((query, i) => query.datasource(datasource).refId(refId(i)).build()),
    fieldConfig: {
      defaults: { unit: unitId(body.unit), noValue: basics.whenAbsent, ...body.field },
      overrides: body.overrides ?? [],
    },
    options: body.options,
    transformations: body.transformations,
  };
}

export function unitId(unit: Unit): string {
  return UNITS[unit];
}

/** Grafana's name for a panel's query: A, B, C and so on. */
export function refId(index: number): string {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

export function query(expr: string): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().editorMode(prometheus.QueryEditorMode.Code).expr(expr);
}

/** Red from `limit` up, and `otherwise` below it or without one. */
export function redFrom(limit: number | undefined, otherwise: string): dashboard.ThresholdsConfig {
  const red = limit === undefined ? [] : [{ value: limit, color: "red" }];
  return {
    mode: dashboard.ThresholdsMode.Absolute,
    steps: [{ value: null, color: otherwise }, ...red],
  };
}

/** A link to another dashboard that keeps the data source and time, and sets `variables`. */
export function link(
  title: string,
  uid: string,
  variables: Record<string, string>,
): dashboard.DashboardLink {
  const grafanaVariable = (name: string) => `\${${name}}`;
  const parameters = [
    grafanaVariable("datasource:queryparam"),
    grafanaVariable("__url_time_range"),
    ...Object.entries(variables).map(
      ([name, source]) => `var-${name}=${grafanaVariable(`${source}:percentencode`)}`,
    ),
  ];
  return { ...dashboard.defaultDashboardLink(), title, url: `/d/${uid}?${parameters.join("&")}` };
}
