import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { useCell } from '../cell.js';
import { compact } from '../format.js';
import { appearance } from '../shell/theme.js';

const HEIGHT = 176;
const COLOURS = 6;
const FONT = '11px "Inter Variable", system-ui, sans-serif';
const DAY_SECONDS = 86_400;

interface ChartProps {
  label: string;
  /** In seconds. */
  times: number[];
  series: { name: string; values: number[]; summary: string }[];
  /** Stacked bars of whole counts, in place of lines. */
  bars?: boolean;
}

function clock(seconds: number, withDay: boolean): string {
  const time = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  return new Date(seconds * 1000).toLocaleString('en', withDay ? { weekday: 'short', ...time } : time);
}

/** A canvas cannot read a custom property, so an element resolves it. */
function colour(element: HTMLElement, property: string): string {
  element.style.color = `var(${property})`;
  return getComputedStyle(element).color;
}

function options(
  element: HTMLElement,
  count: number,
  bars: boolean,
  onPoint: (index?: number) => void,
): uPlot.Options {
  const axis = { stroke: colour(element, '--muted'), font: FONT, ticks: { show: false } };
  const series = Array.from({ length: count }, (_, n): uPlot.Series => {
    const stroke = colour(element, `--series-${n % COLOURS}`);
    const look = bars
      ? { width: 0, fill: stroke, paths: uPlot.paths.bars?.({ size: [0.7, 16] }) }
      : { width: 1.75, fill: stroke.replace(')', ', 0.08)') };
    return { stroke, points: { show: false }, ...look };
  });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: !bars && undefined } },
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(most * 1.1, bars ? 4 : 0) || 1] } },
    axes: [
      {
        ...axis,
        size: 28,
        space: 80,
        grid: { show: false },
        values: (_plot, ticks) =>
          ticks.map((at) => clock(at, (ticks.at(-1) ?? 0) - (ticks[0] ?? 0) > DAY_SECONDS)),
      },
      {
        ...axis,
        size: 46,
        space: 34,
        grid: { stroke: colour(element, '--line'), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => (bars && tick % 1 ? '' : compact(tick))),
      },
    ],
    // The tallest stack is drawn first, and each lower one over it.
    series: [{}, ...series.reverse()],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
}

export function Chart({ label, times, series, bars = false }: ChartProps): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [point, setPoint] = useState<number>();
  const colours = useCell(appearance);

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const made = new uPlot(options(element, series.length, bars, setPoint), undefined, element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [series.length, bars, colours]);

  useEffect(() => {
    let below: number[] = [];
    const drawn = series.map(({ values }) =>
      bars ? (below = values.map((value, n) => value + (below[n] ?? 0))) : values,
    );
    plot.current?.setData([times, ...drawn.reverse()]);
  }, [times, series, colours]);

  const pointed = point === undefined ? undefined : times[point];
  return (
    <div class="chart">
      <div ref={frame} role="img" aria-label={label} />
      <ul class="legend">
        {series.map(({ name, values, summary }, n) => (
          <li key={name}>
            <i style={{ background: `var(--series-${n % COLOURS})` }} />
            {name} <b>{point === undefined ? summary : compact(values[point] ?? 0)}</b>
          </li>
        ))}
        {pointed !== undefined && <li class="pointed">{clock(pointed, true)}</li>}
      </ul>
    </div>
  );
}
