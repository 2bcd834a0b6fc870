// One chart of figures over time.

import uPlot from "uplot";
import type { Chart, Moment, Second } from "./api.ts";
import { colour, h, show } from "./dom.ts";
import * as shared from "./plot.ts";
import { amount } from "./words.ts";

const SHORTEST_TIME = 1e-6;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const steps = uPlot.paths.stepped?.({ align: -1 });

export class ChartCard {
  private readonly key = h("ul", { class: "key" });
  private readonly excuse = h("p", { class: "excuse" });
  private readonly plot: uPlot;
  private stretch = shared.NO_STRETCH;
  private absent: Record<string, string> = {};

  constructor(
    parent: HTMLElement,
    private readonly chart: Chart,
    pin: (second: Second) => void,
  ) {
    const area = h("div", { class: "area" });
    const title = h("h2", { title: chart.note }, chart.title);
    parent.append(h("div", { class: "card chart" }, title, area, this.excuse, this.key));
    this.plot = shared.plot(area, this.options(), pin);
  }

  show(stretch: shared.Stretch, absent: Record<string, string>): void {
    [this.stretch, this.absent] = [stretch, absent];
    const reasons = this.chart.lines.map(({ figure }) => absent[figure]);
    show(this.excuse, reasons.every(Boolean) && `Absent: ${reasons[0]}.`);
    const column = (index: number) => stretch.moments.map((moment) => this.height(moment, index));
    this.plot.setData([stretch.seconds, ...this.chart.lines.map((_, i) => column(i)).reverse()]);
    this.showKey(this.plot);
  }

  destroy(): void {
    this.plot.destroy();
  }

  private height(moment: Moment | undefined, index: number): number | null {
    const values = this.chart.lines.map(({ figure }) => moment?.figures[figure]);
    const value = values[index];
    if (value === undefined) return null;
    switch (this.chart.shape) {
      case "stacked":
        return values.slice(0, index).reduce((sum: number, below) => sum + (below ?? 0), value);
      case "logarithmic":
        return value === 0 ? null : Math.max(value, SHORTEST_TIME);
      case "linear":
        return value;
    }
  }

  private hue(index: number): string {
    return this.chart.lines[index]?.is_harmless ? "harmless" : `line-${index}`;
  }

  private showKey(plot: uPlot): void {
    const moment = shared.inFocus(plot, this.stretch);
    const entries = this.chart.lines.map(({ figure, label }, index) => {
      const why = this.absent[figure];
      const value = why ? "absent" : amount(moment?.figures[figure], this.chart.unit);
      const attributes = why ? { class: "absent", title: why } : { class: this.hue(index) };
      return h("li", attributes as Record<string, string>, `${label} `, h("b", {}, value));
    });
    show(this.key, ...entries);
  }

  private options(): Omit<uPlot.Options, "width"> {
    const { shape, unit, lines } = this.chart;
    const series = lines.map((_, index): uPlot.Series => {
      const stroke = colour(this.hue(index));
      // The top of a stack is drawn first, so each fill is opaque. A lone figure gets a light one.
      if (shape !== "stacked") return { stroke, width: 1.5, points: dots(stroke) };
      if (lines.length > 1)
        return { fill: stroke, width: 0, paths: steps, points: { show: false } };
      return { stroke, fill: `${stroke}30`, width: 1.5, points: { show: false } };
    });
    const top = (max: number | null) => Math.max(max ?? 0, this.chart.least_top);
    const y: uPlot.Scale =
      shape === "logarithmic"
        ? { distr: 3, range: (_plot, _min, max) => [SHORTEST_TIME, top(max) * 2] }
        : { range: (_plot, _min, max) => [0, top(max) * 1.1] };
    const label = (value: number) =>
      unit === "count" || unit === "mean" ? compact.format(value) : amount(value, unit);
    const yAxis: uPlot.Axis = {
      ...shared.axis(),
      size: 46,
      space: 26,
      values: (_plot, splits) => splits.map(label),
      ...(unit === "count" && { incrs: [0, 1, 2, 3, 4, 5, 6, 7].flatMap(wholeSteps) }),
      ...(shape === "logarithmic" && { splits: hundreds, filter: (_plot, splits) => splits }),
    };
    return {
      height: 128,
      padding: [8, 6, 0, 0],
      series: [{}, ...series.reverse()],
      scales: { y },
      axes: [shared.timeAxis(), yAxis],
      hooks: {
        drawClear: [(plot) => this.shade(plot)],
        draw: [(plot) => shared.drawPin(plot, this.stretch)],
        setCursor: [(plot) => this.showKey(plot)],
      },
    };
  }

  private shade(plot: uPlot): void {
    plot.ctx.save();
    plot.ctx.fillStyle = colour("shade");
    for (const { left, right } of shared.troubles(plot, this.stretch)) {
      plot.ctx.fillRect(left, plot.bbox.top, right - left, plot.bbox.height);
    }
    plot.ctx.restore();
  }
}

const wholeSteps = (power: number) => [1, 2, 5].map((step) => step * 10 ** power);

const hundreds = (_plot: uPlot, _axis: number, _min: number, max: number) =>
  [1e-6, 1e-4, 1e-2, 1].filter((split) => split <= max);

/** A value with no neighbour makes no line, so it gets a dot. */
function dots(fill: string): uPlot.Series.Points {
  const filter = ({ data }: uPlot, series: number) => {
    const has = (index: number) => data[series]?.[index] != null;
    return [...data[0].keys()].filter((i) => has(i) && !has(i - 1) && !has(i + 1));
  };
  return { show: false, filter, size: 3, width: 0, fill };
}
