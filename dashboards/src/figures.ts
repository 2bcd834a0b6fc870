// Panels that print values as they are at the end of the time range.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import type * as tablePanel from "@grafana/grafana-foundation-sdk/table";
import {
  type Basics,
  type Panel,
  panel,
  query,
  redFrom,
  refId,
  type Unit,
  unitId,
} from "./panel.js";

interface Figure {
  unit: Unit;
  expr: string;
  /** The value is red from here up. */
  limit?: number;
}

/** One large number. */
export function figure(spec: Basics & Figure): Panel {
  return panel(spec, {
    type: "stat",
    height: 4,
    unit: spec.unit,
    queries: [query(spec.expr).instant()],
    options: {
      ...stat.defaultOptions(),
      graphMode: common.BigValueGraphMode.None,
      reduceOptions: { calcs: ["lastNotNull"] },
    } satisfies stat.Options,
    field: {
      color: { mode: dashboard.FieldColorModeId.Thresholds },
      thresholds: redFrom(spec.limit, "text"),
    },
  });
}

interface Table extends Basics {
  /** Queries with the same labels, by heading. The first sorts the rows, highest first. */
  columns: Record<string, Figure>;
  /** Where a click leads, by the label that heads the column. */
  links: Record<string, dashboard.DashboardLink>;
}

/** One row for each set of labels. */
export function table(spec: Table): Panel {
  const columns = Object.entries(spec.columns);
  const override = (name: string, properties: Record<string, unknown>) => ({
    matcher: { id: "byName", options: name },
    properties: Object.entries(properties).map(([id, value]) => ({ id, value })),
  });
  // Grafana numbers the value columns only when there are several queries.
  const valueColumn = (i: number) => (columns.length > 1 ? `Value #${refId(i)}` : "Value");
  const renameByName = Object.fromEntries(columns.map(([name], i) => [valueColumn(i), name]));
  return panel(spec, {
    type: "table",
    height: 8,
    // This is the labels' unit. Under any other, Grafana formats those that look like numbers.
    unit: "text",
    queries: columns.map(([, { expr }]) => query(expr).instant().format(PromQueryFormat.Table)),
    transformations: [
      { id: "merge", options: {} },
      { id: "organize", options: { excludeByName: { Time: true }, renameByName } },
    ],
    options: {
      frameIndex: 0,
      showHeader: true,
      sortBy: columns.slice(0, 1).map(([displayName]) => ({ displayName, desc: true })),
    } satisfies tablePanel.Options,
    overrides: [
      ...columns.map(([name, { unit, limit }]) =>
        override(name, {
          unit: unitId(unit),
          thresholds: redFrom(limit, "text"),
          "custom.cellOptions": { type: common.TableCellDisplayMode.ColorText },
        }),
      ),
      ...Object.entries(spec.links).map(([label, link]) => override(label, { links: [link] })),
    ],
  });
}
