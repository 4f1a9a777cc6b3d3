import * as Plot from "@observablehq/plot";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { encode, isSame, placeKeys, select } from "./address";
import type { Answers, Mark, Place, Real } from "./answers";
import { brief, title } from "./parts";

const LOOK = { className: "plot", height: 230, marginLeft: 58, marginBottom: 36 };
const ACROSS = { labelAnchor: "center", labelArrow: false, inset: 8, tickSize: 0 } as const;
const UP = { label: null, grid: true, ticks: 6, tickSize: 0 };
const power = (exponent: number): string => `1e${exponent}`;
const ifWhole = (text: (tick: number) => string) => (tick: number) =>
  Number.isInteger(tick) ? text(tick) : "";

/** It is drawn anew only when `inputs` change, so that no point vanishes under a click. */
function Chart(props: Plot.PlotOptions & { name: string; inputs: unknown[] }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const draw = (): void => box.current?.replaceChildren(Plot.plot({ ...LOOK, ...props }));
  useLayoutEffect(draw, props.inputs);
  return <div ref={box} role="img" aria-label={props.name} />;
}

/** An SVG that the command has drawn. */
export function Drawing({ svg }: { svg: string }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const drawn = new DOMParser().parseFromString(svg, "image/svg+xml");
    box.current?.replaceChildren(drawn.documentElement);
  }, [svg]);
  return <div ref={box} />;
}

/** Gives each shape its datum's verdict, by which the style sheet colours it. */
function judged<T extends { verdict: string }>(
  data: T[],
  onClick?: (datum: T) => void,
): Plot.RenderFunction {
  return (index, scales, values, dimensions, context, next) => {
    const group = next?.(index, scales, values, dimensions, context) ?? null;
    index.forEach((at, i) => {
      const [shape, datum] = [group?.children[i], data[at] as T];
      shape?.setAttribute("data-verdict", datum.verdict);
      shape?.addEventListener("click", () => onClick?.(datum));
    });
    return group;
  };
}

export function GrowthPlot({ points, place }: { points: Mark[]; place: Place }): JSX.Element {
  const values = points.flatMap((p) => [p.error, p.limit]);
  const exponents = values.map((value) => Math.log10(Number(value))).filter(Number.isFinite);
  if (exponents.length === 0) exponents.push(0);
  const [floor, top] = [Math.floor(Math.min(...exponents)) - 1, Math.ceil(Math.max(...exponents))];
  const yText = (y: number): string => (y === floor ? "0" : power(y));
  const height = (value: Real): number =>
    typeof value === "string" ? top : Math.max(Math.log10(value), floor);
  const error = { x: "call", y: (p: Mark) => height(p.error) };
  // Each call has a width, so that a single one has a band too.
  const band = points.flatMap((p) => [-0.5, 0.5].map((side) => [p.call + side, height(p.limit)]));
  return (
    <Chart
      inputs={[points, encode(placeKeys(place))]}
      name="error against call"
      x={{ ...ACROSS, inset: 0, label: "call", tickFormat: ifWhole(String) }}
      y={{ ...UP, domain: [floor, top], tickFormat: ifWhole(yText) }}
      marks={[
        Plot.areaY(band, { x: "0", y1: floor, y2: "1", fill: "var(--noise)" }),
        Plot.line(points, { ...error, strokeWidth: 1 }),
        Plot.dot(points, {
          ...error,
          r: points.length > 80 ? 2.5 : 5,
          stroke: (p) => (isSame(p, place) ? "var(--ink)" : "var(--quiet)"),
          strokeWidth: (p) => (isSame(p, place) ? 2.5 : 1),
          title: (p) => `${title(p)}: ${p.verdict}, ${brief(p.error)}`,
          render: judged(points, select),
        }),
      ]}
    />
  );
}

export function LinePlot(props: { slice: Answers["slice"]; across: string }): JSX.Element {
  const { line = [], window, is_paired } = props.slice;
  const [first, count] = window.at(-1) ?? [0, 1];
  const x = line.map((_, i) => first + Math.ceil((i * count) / line.length));
  const side = (at: 0 | 1) => line.map((cell) => (typeof cell[at] === "number" ? cell[at] : null));
  const isBad = line.map((cell) => cell[2]);
  const isSpecial = line.map(([, run]) => typeof run === "string");
  return (
    <Chart
      inputs={[props.slice]}
      name="line plot"
      x={{ ...ACROSS, label: props.across, tickFormat: ifWhole(String) }}
      y={{ ...UP, tickFormat: brief }}
      marks={[
        Plot.ruleX(x, { filter: isBad, stroke: "#e5261f55", strokeWidth: 3 }),
        Plot.ruleX(x, { filter: isSpecial, stroke: "#ff2bd6", strokeWidth: 2.5 }),
        is_paired ? Plot.lineY(side(0), { x, stroke: "#7fbdea", strokeWidth: 5 }) : null,
        Plot.lineY(side(1), { x, stroke: "var(--ink)" }),
      ]}
    />
  );
}

export function Histogram({ decades }: { decades: Answers["cells"]["decades"] }): JSX.Element {
  const bars = decades.flatMap(([low, [passing, bad]]) => {
    const split = low + Math.sign(passing) / (Math.sign(passing) + Math.sign(bad));
    return [
      { low, verdict: "equivalent", kind: "passing", count: passing, from: low, to: split },
      { low, verdict: "wrong", kind: "bad", count: bad, from: split, to: low + 1 },
    ].filter(({ count }) => count > 0);
  });
  const top = Math.ceil(Math.log10(Math.max(...bars.map(({ count }) => count), 10)));
  const corners = { x1: "from", x2: "to", y1: 0.5, y2: "count" };
  const tip = ({ count, kind, low }: (typeof bars)[number]): string =>
    `${count} ${kind} cells, off by ${power(low)} to ${power(low + 1)}`;
  const decadesUp = Array.from({ length: top + 1 }, (_, exponent) => 10 ** exponent);
  return (
    <Chart
      inputs={[decades]}
      name="histogram of errors"
      x={{ ...ACROSS, label: "error", tickFormat: ifWhole(power) }}
      y={{ ...UP, ticks: decadesUp, type: "log", domain: [0.5, 10 ** top], tickFormat: brief }}
      marks={[Plot.rect(bars, { ...corners, insetRight: 1, title: tip, render: judged(bars) })]}
    />
  );
}
