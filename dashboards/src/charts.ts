// Panels that draw values over time.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as heatmap from "@grafana/grafana-foundation-sdk/heatmap";
import { PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import type * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import type * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import { type Basics, type Panel, panel, query, redFrom, type Unit, unitId } from "./panel.js";

const HEIGHT = 8;

const legend: common.VizLegendOptions = {
  showLegend: true,
  displayMode: common.LegendDisplayMode.List,
  placement: common.LegendPlacement.Bottom,
  calcs: [],
};

interface Lines extends Basics {
  unit: Unit;
  /** Queries by their legend. */
  series: Record<string, string>;
  /** The series are parts of a whole. */
  stacked?: boolean;
  /** Values lie orders of magnitude apart. */
  logarithmic?: boolean;
  /** Values can be negative. */
  signed?: boolean;
  /** Where the matching alert starts, drawn as a dashed line. */
  limit?: number;
  links?: dashboard.DashboardLink[];
}

export function lines(spec: Lines): Panel {
  const { Dashed, Off } = common.GraphThresholdsStyleMode;
  return panel(spec, {
    type: "timeseries",
    height: HEIGHT,
    unit: spec.unit,
    queries: Object.entries(spec.series).map(([name, expr]) =>
      query(expr).range().legendFormat(name),
    ),
    options: {
      legend,
      tooltip: { mode: common.TooltipDisplayMode.Multi, sort: common.SortOrder.Descending },
    } satisfies timeseries.Options,
    field: {
      min: spec.logarithmic || spec.signed ? undefined : 0,
      color: { mode: dashboard.FieldColorModeId.PaletteClassic },
      thresholds: redFrom(spec.limit, "transparent"),
      links: spec.links,
      custom: {
        lineWidth: 1,
        fillOpacity: spec.stacked ? 40 : 0,
        showPoints: common.VisibilityMode.Auto,
        stacking: { mode: spec.stacked ? common.StackingMode.Normal : common.StackingMode.None },
        scaleDistribution: spec.logarithmic
          ? { type: common.ScaleDistribution.Log, log: 10 }
          : { type: common.ScaleDistribution.Linear },
        thresholdsStyle: { mode: spec.limit === undefined ? Off : Dashed },
      } satisfies timeseries.FieldConfig,
    },
  });
}

function heatmapOptions(cells: Unit, name: string): heatmap.Options {
  return {
    calculate: false,
    color: {
      mode: heatmap.HeatmapColorMode.Scheme,
      scheme: "Oranges",
      fill: "dark-orange",
      exponent: 0.5,
      steps: 64,
      reverse: false,
      min: 0,
    },
    cellGap: 1,
    cellValues: { unit: unitId(cells) },
    rowsFrame: { value: name },
    showValue: common.VisibilityMode.Never,
    yAxis: { axisPlacement: common.AxisPlacement.Left },
    legend: { show: true },
    tooltip: { mode: common.TooltipDisplayMode.Single },
    exemplars: { color: "purple" },
  };
}

type Heat = Basics & { whenAbsent: string };

/**
 * Grafana drops a heat map's `noValue`, as it does every standard option but the links. So the
 * reason goes in the description, and the service dashboard counts the processes that it holds for.
 */
function withReason({ whenAbsent, ...basics }: Heat): Basics {
  return { ...basics, description: `${basics.description} If it is empty: ${whenAbsent}.` };
}

/** A heat map with one row for each P. `expr` keeps the label `p` alone. */
export function perP(spec: Heat & { unit: Unit; cell: string; expr: string }): Panel {
  const options = heatmapOptions(spec.unit, spec.cell);
  options.yAxis.axisLabel = "P";
  return panel(withReason(spec), {
    type: "heatmap",
    height: HEIGHT,
    unit: spec.unit,
    // Grafana puts rows in numeric order only where their names are bare numbers.
    queries: [query(spec.expr).range().legendFormat("{{p}}")],
    options,
  });
}

/** A heat map of a histogram of times. `buckets` keeps the label `le` alone. */
export function distribution(spec: Heat & { buckets: string }): Panel {
  const options = heatmapOptions("perSecond", "Rate");
  options.yAxis.unit = unitId("seconds");
  options.filterValues = { le: 1e-9 };
  return panel(withReason(spec), {
    type: "heatmap",
    height: HEIGHT,
    unit: "perSecond",
    queries: [query(spec.buckets).range().format(PromQueryFormat.Heatmap).legendFormat("{{le}}")],
    options,
  });
}

interface State {
  text: string;
  color: string;
}

/** One band for each series, coloured by whether it is 0 or 1. */
export function bands(spec: Basics & { name: string; expr: string; 0: State; 1: State }): Panel {
  return panel(spec, {
    type: "state-timeline",
    height: HEIGHT,
    unit: "count",
    queries: [query(spec.expr).range().legendFormat(spec.name)],
    options: {
      showValue: common.VisibilityMode.Never,
      rowHeight: 0.8,
      mergeValues: true,
      legend: { ...legend, showLegend: false },
      tooltip: { mode: common.TooltipDisplayMode.Single, sort: common.SortOrder.None },
    } satisfies statetimeline.Options,
    field: {
      // In its default colour mode this panel names states after thresholds, not mappings.
      color: { mode: dashboard.FieldColorModeId.Fixed, fixedColor: "text" },
      mappings: [{ type: dashboard.MappingType.ValueToText, options: { 0: spec[0], 1: spec[1] } }],
      custom: { lineWidth: 0, fillOpacity: 80 } satisfies statetimeline.FieldConfig,
    },
  });
}
