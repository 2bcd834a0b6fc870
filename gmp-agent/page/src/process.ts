// The chosen process: gathers its history, and shows it live or at a second that the user pinned.

import { api, type Detail, type Legend, type Moment, type Second } from "./api.ts";
import { ChartCard } from "./chart.ts";
import { byId, h, show } from "./dom.ts";
import { HeatMap } from "./heat.ts";
import { Names } from "./names.ts";
import { forgetStacks } from "./stacks.ts";
import { showAnswers, showEpisodes, showFindings } from "./verdict.ts";
import { clock, counted } from "./words.ts";

const RANGES = [60, 300, 900];

export class ProcessView {
  private readonly moments = new Map<Second, Moment>();
  private readonly names: Names;
  private plots?: { heat: HeatMap; charts: ChartCard[] };
  private detail?: Detail;
  /** The first second that has not been fetched. */
  private next: Second = 0;
  /** While a second is pinned the plots stand still, up to `end`. */
  private pinned?: { at: Second; end: Second };
  private range: number;
  private isTrusted = false;
  private requests = 0;

  constructor(
    readonly pid: number,
    private readonly legend: Legend,
  ) {
    this.names = new Names(pid);
    this.range = legend.span;
    forgetStacks();
  }

  async refresh(isTrusted = this.isTrusted): Promise<void> {
    this.isTrusted = isTrusted;
    const own = ++this.requests;
    const detail = await api.detail(this.pid, this.next, this.pinned?.at);
    if (own !== this.requests) return;
    // After an exec, or when the id has gone to another process, the past is not this program's.
    if (detail.process.service !== this.detail?.process.service) this.moments.clear();
    for (const moment of detail.history) {
      this.moments.set(moment.at, moment);
      this.next = moment.at + 1;
    }
    const oldest = (this.pinned?.end ?? detail.now) - this.legend.span;
    for (const second of this.moments.keys()) {
      const isBetween = this.pinned && second > this.pinned.end;
      if (second < (isBetween ? detail.now - this.legend.span : oldest))
        this.moments.delete(second);
    }
    this.detail = detail;
    this.draw();
  }

  /** Without a second, goes back to the present. */
  pin(at?: Second): void {
    const end = Math.max(this.pinned?.end ?? this.end(), at ?? 0);
    this.pinned = at === undefined ? undefined : { at, end };
    if (at !== undefined && end - at >= this.range) this.range = this.legend.span;
    this.refresh().catch(() => this.recall(at ?? this.end()));
  }

  /** Shows a second from what has been gathered, once the agent or the process has gone. */
  private recall(at: Second): void {
    if (!this.detail) return;
    const findings = this.detail.episodes.filter(({ start, end }) => start <= at && at < end);
    const is_judged = this.moments.get(at)?.causes != null;
    this.detail = { ...this.detail, at, is_judged, findings, answers: [] };
    this.draw();
  }

  step(seconds: number): void {
    this.pin(Math.min((this.pinned?.at ?? this.end()) + seconds, this.next - 1));
  }

  setRange(seconds: number): void {
    this.range = seconds;
    this.draw();
  }

  /** Makes the plots anew, in the colours of the moment. */
  repaint(): void {
    this.dropPlots();
    this.draw();
  }

  close(): void {
    this.requests++;
    this.dropPlots();
    byId("process").hidden = true;
  }

  private dropPlots(): void {
    for (const plot of this.plots ? [this.plots.heat, ...this.plots.charts] : []) plot.destroy();
    this.plots = undefined;
    byId("charts").replaceChildren();
  }

  private end(): Second {
    return Math.max(this.next - 1, (this.detail?.now ?? 0) - 2);
  }

  private draw(): void {
    const { detail, pinned } = this;
    if (!detail) return;
    byId("process").hidden = false;
    this.showHeader(detail);
    const isNamed = this.isTrusted && !pinned;
    showFindings(detail, isNamed ? this.names.of(detail.findings) : detail.findings, !pinned);
    showAnswers(detail.answers);
    showEpisodes(detail.episodes);

    const end = pinned?.end ?? this.end();
    const [first = end] = this.moments.keys();
    const length = Math.min(this.range, Math.max(30, end + 1 - first));
    const seconds = Array.from({ length }, (_, index) => end + 1 - length + index);
    const moments = seconds.map((second) => this.moments.get(second));
    const stretch = { seconds, moments, at: pinned?.at ?? detail.at, isPinned: Boolean(pinned) };
    const pin = (second: Second) => this.pin(second);
    this.plots ??= {
      heat: new HeatMap(this.legend.loads, pin),
      charts: this.legend.charts.map((chart) => new ChartCard(byId("charts"), chart, pin)),
    };
    this.plots.heat.show(stretch);
    for (const chart of this.plots.charts) chart.show(stretch, detail.absent);
  }

  private showHeader({ process }: Detail): void {
    const { service, pid, replica, build, maxprocs } = process;
    const tags = [
      `PID ${pid}`,
      replica > 0 && `replica ${replica}`,
      build,
      maxprocs !== null && counted(maxprocs, "P"),
    ];
    show(byId("identity"), h("h1", {}, service), ...tags.map((tag) => tag && h("span", {}, tag)));
    const live = byId<HTMLButtonElement>("live");
    live.disabled = !this.pinned;
    show(live, this.pinned ? `At ${clock(this.pinned.at)} · back to live` : "Live");
    const button = (range: number) => {
      const choice = { "data-range": String(range), "aria-pressed": String(range === this.range) };
      return h("button", { type: "button", ...choice }, `${range / 60} min`);
    };
    show(byId("ranges"), ...RANGES.map(button));
  }
}
