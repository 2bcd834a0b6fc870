// What every plot shares: the stretch of time on show, its axis, and one cursor over them all.

import uPlot from "uplot";
import type { Moment, Second } from "./api.ts";
import { colour } from "./dom.ts";
import { clock } from "./words.ts";

/** The seconds on show. A moment is missing where nothing is known. */
export interface Stretch {
  seconds: Second[];
  moments: (Moment | undefined)[];
  /** The second that the words on the page are about. */
  at: Second;
  isPinned: boolean;
}

export const NO_STRETCH: Stretch = { seconds: [0], moments: [], at: 0, isPinned: false };

export const font = (pixels: number, weight = 400) =>
  `${weight} ${pixels}px ${getComputedStyle(document.body).fontFamily}`;

export function axis(): uPlot.Axis {
  const [text, grid] = [colour("muted"), colour("grid")];
  return {
    stroke: text,
    font: font(11),
    gap: 6,
    ticks: { show: false },
    grid: { stroke: grid, width: 1 },
  };
}

export function timeAxis(): uPlot.Axis {
  return {
    ...axis(),
    size: 22,
    space: 76,
    incrs: [5, 10, 15, 30, 60, 120, 300, 600],
    grid: { show: false },
    values: (_plot, splits, _axis, _space, step) =>
      splits.map((second) => clock(second).slice(0, step < 60 ? 8 : 5)),
  };
}

/** A plot that fills the width of `parent`, and calls `pin` with a second that is clicked. */
export function plot(
  parent: HTMLElement,
  options: Omit<uPlot.Options, "width">,
  pin: (second: Second) => void,
): uPlot {
  const x: uPlot.Scale = { time: false, range: (_plot, min, max) => [min - 0.5, max + 0.5] };
  const cursor: uPlot.Cursor = {
    y: false,
    drag: { x: false, y: false },
    points: { show: false },
    sync: { key: "time" },
  };
  const scales = { ...options.scales, x };
  const made = new uPlot(
    { ...options, width: parent.clientWidth, legend: { show: false }, cursor, scales },
    [],
    parent,
  );
  made.over.addEventListener("click", ({ offsetX }) =>
    pin(Math.round(made.posToVal(offsetX, "x"))),
  );
  const fit = new ResizeObserver(() => {
    if (parent.clientWidth) made.setSize({ width: parent.clientWidth, height: made.height });
  });
  fit.observe(parent);
  made.hooks.destroy = [() => fit.disconnect()];
  return made;
}

/** The moment under the cursor, or else the one that the page is about. */
export function inFocus({ cursor }: uPlot, { seconds, moments, at }: Stretch): Moment | undefined {
  return moments[cursor.idx ?? seconds.indexOf(at)];
}

/** Each run of seconds with the same causes, in the canvas's pixels. */
export function troubles(on: uPlot, { moments }: Stretch) {
  const runs: { causes: string; left: number; right: number; last: Second }[] = [];
  for (const moment of moments) {
    if (!moment?.causes?.length) continue;
    const { at } = moment;
    const [causes, run] = [moment.causes.join(" + "), runs.at(-1)];
    const right = on.valToPos(at + 0.5, "x", true);
    if (run?.causes === causes && run.last === at - 1) Object.assign(run, { right, last: at });
    else runs.push({ causes, left: on.valToPos(at - 0.5, "x", true), right, last: at });
  }
  return runs;
}

export function drawPin(on: uPlot, { at, isPinned }: Stretch, top = on.bbox.top): void {
  if (!isPinned) return;
  const width = 2 * uPlot.pxRatio;
  const bottom = on.bbox.top + on.bbox.height;
  on.ctx.save();
  on.ctx.fillStyle = colour("text");
  on.ctx.fillRect(Math.round(on.valToPos(at, "x", true) - width / 2), top, width, bottom - top);
  on.ctx.restore();
}
