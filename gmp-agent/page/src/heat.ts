// The heat map: a row for each P, one for the global queue, and above them the causes that held.

import uPlot from "uplot";
import type { Load, Second } from "./api.ts";
import { byId, colour, show } from "./dom.ts";
import * as shared from "./plot.ts";
import { amount, clock } from "./words.ts";

/** The lengths at which the style sheet's `--queue-N` colours stand. The first is the shortest. */
const STOPS = [0.05, 1, 4, 16, 64, 256];

/** In CSS pixels: the two rows above the Ps, and the gap under each. */
const LANE = 20;
const GAP = 5;

type Rgba = number[];

export class HeatMap {
  private readonly plot: uPlot;
  /** Pixels, by the code of a cell. A higher code is a worse second. */
  private readonly shades: Uint32Array;
  private stretch = shared.NO_STRETCH;
  private rows = 1;

  constructor(
    private readonly loads: (Load | null)[],
    pin: (second: Second) => void,
  ) {
    this.shades = new Uint32Array(new Uint8ClampedArray(loads.flatMap(shade)).buffer);
    const rowAxis: uPlot.Axis = {
      ...shared.axis(),
      size: 52,
      grid: { show: false },
      splits: () => this.labelledRows().map((row) => row + 0.5),
      values: () => this.labelledRows().map((row) => `P${row}`),
    };
    const options: Omit<uPlot.Options, "width"> = {
      height: 160,
      padding: [2 * (LANE + GAP), 6, 0, 0],
      series: [{}, {}],
      scales: { y: { dir: -1, range: () => [0, this.rows] } },
      axes: [shared.timeAxis(), rowAxis],
      hooks: { draw: [(plot) => this.draw(plot)], setCursor: [(plot) => this.readOut(plot)] },
    };
    this.plot = shared.plot(byId("heat-plot"), options, pin);
  }

  show(stretch: shared.Stretch): void {
    this.stretch = stretch;
    this.rows = Math.max(1, ...stretch.moments.map((moment) => moment?.cells.length ?? 0));
    const height = Math.min(this.rows * 44, this.rows > 32 ? 256 : 176) + 2 * (LANE + GAP) + 22;
    if (height !== this.plot.height) this.plot.setSize({ width: this.plot.width, height });
    this.plot.setData([stretch.seconds, stretch.seconds.map(() => null)]);
  }

  destroy(): void {
    this.plot.destroy();
  }

  private labelledRows(): number[] {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(this.rows / 8)));
    return Array.from({ length: Math.ceil(this.rows / step) }, (_, index) => index * step);
  }

  private draw(plot: uPlot): void {
    const { ctx, bbox } = plot;
    const [lane, pitch] = [LANE * uPlot.pxRatio, (LANE + GAP) * uPlot.pxRatio];
    const { moments } = this.stretch;
    ctx.save();
    const cells = moments.map((moment) => moment?.cells ?? []);
    this.paint(plot, cells, this.rows, bbox.top, bbox.height);
    const global = moments.map((moment) => [this.codeOf(moment?.figures.global_runqueue)]);
    this.paint(plot, global, 1, bbox.top - pitch, lane);
    ctx.fillStyle = colour("card");
    for (let row = 1; this.rows <= 32 && row < this.rows; row++) {
      const y = Math.round(bbox.top + (bbox.height * row) / this.rows);
      ctx.fillRect(bbox.left, y, bbox.width, uPlot.pxRatio);
    }

    ctx.font = shared.font(11 * uPlot.pxRatio);
    [ctx.textAlign, ctx.textBaseline, ctx.fillStyle] = ["right", "middle", colour("muted")];
    const margin = 6 * uPlot.pxRatio;
    ctx.fillText("global", bbox.left - margin, bbox.top - pitch + lane / 2);
    const top = bbox.top - 2 * pitch;
    ctx.fillText("cause", bbox.left - margin, top + lane / 2);
    ctx.fillStyle = colour("grid");
    ctx.fillRect(bbox.left, top + lane / 2, bbox.width, uPlot.pxRatio);
    [ctx.textAlign, ctx.font] = ["center", shared.font(11 * uPlot.pxRatio, 600)];
    for (const { causes, left, right } of shared.troubles(plot, this.stretch)) {
      ctx.fillStyle = colour("trouble-fill");
      ctx.beginPath();
      ctx.roundRect(left, top, Math.max(right - left - 1, 2), lane, 4 * uPlot.pxRatio);
      ctx.fill();
      ctx.fillStyle = "#fff";
      const fits = ctx.measureText(causes).width + margin < right - left;
      if (fits) ctx.fillText(causes, (left + right) / 2, top + lane / 2 + 1);
    }
    ctx.restore();
    shared.drawPin(plot, this.stretch, bbox.top - pitch);
  }

  /** Where several cells share a pixel it shows the worst, so that no stall is averaged away. */
  private paint(
    { ctx, bbox }: uPlot,
    columns: number[][],
    rows: number,
    top: number,
    tall: number,
  ) {
    const width = Math.floor(Math.min(columns.length, bbox.width));
    const height = Math.floor(Math.min(rows, tall));
    if (width < 1 || height < 1) return;
    const worst = new Uint8Array(width * height);
    for (const [column, codes] of columns.entries()) {
      const x = Math.floor((column * width) / columns.length);
      for (let row = 0; row < codes.length; row++) {
        const pixel = Math.floor((row * height) / rows) * width + x;
        worst[pixel] = Math.max(worst[pixel] ?? 0, codes[row] ?? 0);
      }
    }
    const pixels = new Uint32Array(worst).map((code) => this.shades[code] ?? 0);
    const image = new ImageData(new Uint8ClampedArray(pixels.buffer), width, height);
    const sheet = new OffscreenCanvas(width, height);
    sheet.getContext("2d")?.putImageData(image, 0, 0);
    ctx.imageSmoothingEnabled = false;
    ctx.drawImage(sheet, bbox.left, top, bbox.width, tall);
  }

  /** The code with which a P would show a queue of this length. */
  private codeOf(length: number | undefined): number {
    if (length === undefined) return 0;
    const code = this.loads.findLastIndex(
      (load) => load && "queue" in load && load.queue <= length,
    );
    return code < 0 ? this.loads.findIndex(Boolean) : code;
  }

  private readOut(plot: uPlot): void {
    const moment = plot.cursor.idx == null ? undefined : shared.inFocus(plot, this.stretch);
    const isOver = plot.over.matches(":hover");
    const row = Math.floor(plot.posToVal(plot.cursor.top ?? 0, "y"));
    const load = isOver ? this.loads[moment?.cells[row] ?? 0] : null;
    const words = load
      ? "queue" in load
        ? `, P${row}: about ${amount(load.queue, "mean")} waiting`
        : `, P${row}: no queue, ${amount(load.busy, "share")} busy`
      : "";
    show(byId("readout"), moment && `${clock(moment.at)}${words}. Click to look at this second.`);
  }
}

function shade(load: Load | null): Rgba {
  if (!load) return [0, 0, 0, 0];
  if ("busy" in load) return mix("idle", "busy", load.busy);
  const stop = STOPS.slice(0, -1).findLastIndex((length, i) => i === 0 || length <= load.queue);
  const [from = 1, to = 1] = STOPS.slice(stop);
  const share = Math.log(load.queue / from) / Math.log(to / from);
  return mix(`queue-${stop}`, `queue-${stop + 1}`, Math.min(share, 1));
}

function mix(from: string, to: string, share: number): Rgba {
  const channel = (name: string, at: number) => Number.parseInt(colour(name).slice(at, at + 2), 16);
  return [...[1, 3, 5].map((at) => channel(from, at) * (1 - share) + channel(to, at) * share), 255];
}
