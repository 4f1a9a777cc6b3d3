import * as Plot from "@observablehq/plot";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { encode, go, isSame, placeKeys, select, useAddress } from "./address";
import type { Answers, Place, Slice } from "./answers";
import { Awaited, Button, brief, Card, printable, Swatch, Tick } from "./parts";
import { isReport, useAnswer } from "./requests";

const LOOK = { className: "plot", height: 230, marginLeft: 58, marginBottom: 36 };
const ACROSS = { labelAnchor: "center", labelArrow: false, inset: 8, tickSize: 0 } as const;
const UP = { label: null, grid: true, ticks: 6, tickSize: 0 };
const power = (exponent: number): string => `1e${exponent}`;
const ifWhole = (text: (tick: number) => string) => (tick: number) =>
  Number.isInteger(tick) ? text(tick) : "";

/** It is drawn anew only when `inputs` change, so that no point vanishes under a click. */
function Chart(props: Plot.PlotOptions & { name: string; inputs: unknown[] }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const draw = (): void =>
    box.current?.replaceChildren(Plot.plot({ ...LOOK, width: box.current.clientWidth, ...props }));
  useLayoutEffect(draw, props.inputs);
  return <div ref={box} role="img" aria-label={props.name} />;
}

/** The command has drawn it. */
function DepthPlot({ svg, places }: Answers["depth"]): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const drawn = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
    for (const dot of drawn.querySelectorAll<SVGElement>("[data-row]")) {
      const place = places[Number(dot.dataset.row)];
      if (place) dot.addEventListener("click", () => select(place));
    }
    box.current?.replaceChildren(drawn);
  }, [svg, places]);
  return <div ref={box} class="depth" />;
}

/** It reads all values again, so unless the run was made for it the user has to ask. */
export function Depth({ isWanted }: { isWanted: boolean }): JSX.Element | null {
  const isShown = Boolean(useAddress().by_depth) || isWanted;
  const depth = useAnswer("depth", isShown ? {} : undefined);
  if (isReport && !isWanted) return null;
  return (
    <Card name="Error against depth" wide>
      {isShown ? (
        <Awaited pending={depth}>
          {(answer) =>
            answer.svg ? (
              <DepthPlot {...answer} />
            ) : (
              <p class="quiet">No output with values differs.</p>
            )
          }
        </Awaited>
      ) : (
        <Button label="Measure each stage" onClick={() => go({ by_depth: 1 })} />
      )}
    </Card>
  );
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

function GrowthPlot({ points, place }: Answers["growth"] & { place: Place }): JSX.Element {
  type Point = (typeof points)[number];
  const numbers = points
    .flatMap((p) => [p.error, p.limit])
    .filter((each) => typeof each === "number");
  const exponents = numbers.map(Math.log10).filter(Number.isFinite);
  if (exponents.length === 0) exponents.push(0);
  const [low, high] = [Math.floor(Math.min(...exponents)), Math.ceil(Math.max(...exponents))];
  const gap = Math.max(Math.ceil((high - low) / 6), 1);
  // What is no number has a row of its own, above the scale; so has zero, below it.
  const words = [...new Set(points.map((p) => p.error).filter((each) => typeof each === "string"))];
  const labels = new Map(words.map((text, i) => [high + (i + 1) * gap, text]));
  labels.set(low - gap, "0");
  for (let exponent = high; exponent >= low; exponent -= gap) labels.set(exponent, power(exponent));
  const height = (value: number | string): number =>
    typeof value === "string"
      ? high + (words.indexOf(value) + 1) * gap
      : Math.max(Math.log10(value), low - gap);
  const x = (p: Point): number => p.place.call;
  // Each call has a width, so that a single one has a band too.
  const band = points.flatMap((p) =>
    [-0.5, 0.5].map((side) => [x(p) + side, height(p.limit ?? 0)]),
  );
  return (
    <Chart
      inputs={[points, encode(placeKeys(place))]}
      name="error against call"
      marginLeft={words.length > 0 ? 90 : 58}
      x={{ ...ACROSS, inset: 0, label: "call", ticks: 6, tickFormat: ifWhole(String) }}
      y={{
        ...UP,
        inset: 6,
        domain: [low - gap, high + words.length * gap],
        ticks: [...labels.keys()],
        tickFormat: (y) => labels.get(y),
      }}
      marks={[
        Plot.areaY(band, { x: "0", y1: low - gap, y2: "1", fill: "var(--noise)" }),
        Plot.line(points, {
          x,
          y: (p) => (typeof p.error === "string" ? null : height(p.error)),
          strokeWidth: 1,
        }),
        Plot.dot(points, {
          x,
          y: (p) => height(p.error),
          r: points.length > 80 ? 2.5 : 5,
          stroke: (p) => (isSame(p.place, place) ? "var(--ink)" : "var(--quiet)"),
          strokeWidth: (p) => (isSame(p.place, place) ? 2.5 : points.length > 80 ? 0.2 : 1),
          title: (p) => `${p.title}: ${p.verdict}, ${brief(p.error)}`,
          render: judged(points, (p) => select(p.place)),
        }),
      ]}
    />
  );
}

export function Growth({ place }: { place: Place }): JSX.Element | null {
  const { near } = useAddress();
  const growth = useAnswer("growth", { ...placeKeys(place), near });
  if (growth.answer?.calls === 1) return null;
  return (
    <Card wide name={`Error of ${printable(place.field)} against its call`}>
      <Awaited pending={growth}>
        {(answer) => (
          <>
            <GrowthPlot {...answer} place={place} />
            <p class="legend">
              <span>The largest error, as a share of the field's scale.</span>
              {answer.points.some((p) => p.limit) ? (
                <Swatch label={answer.passing ?? ""} class="noise" />
              ) : (
                <span>Blue is {answer.passing}.</span>
              )}
              {answer.step > 1 && <span>Each point is the worst of {answer.step} calls.</span>}
              {answer.points.length < answer.calls && !isReport && (
                <Tick name="near" label="Only the calls near this one" />
              )}
            </p>
          </>
        )}
      </Awaited>
    </Card>
  );
}

function lineCells({ line = [], window }: Slice): number[] {
  const [first, count] = window.at(-1) ?? [0, 1];
  return line.map((_, i) => first + Math.ceil((i * count) / line.length));
}

/** In units of each cell's noise, where that was measured. */
export function ErrorLine({ slice, across }: { slice: Slice; across: string }): JSX.Element | null {
  const [x, isMeasured] = [lineCells(slice), slice.cell.noise !== undefined];
  const cells = (slice.line ?? []).map(([, , isBad, error, excess], i) => ({
    x: x[i],
    y: Math.log10(Number(isMeasured ? excess : error)),
    verdict: isBad ? "wrong" : "equivalent",
  }));
  const drawn = cells.filter(({ y }) => Number.isFinite(y));
  const heights = drawn.map(({ y }) => y);
  if (drawn.length === 0) return null;
  return (
    <Chart
      inputs={[slice]}
      name="errors along the line"
      marginTop={26}
      x={{ ...ACROSS, label: across, domain: [x[0], x.at(-1)], tickFormat: ifWhole(String) }}
      y={{
        ...UP,
        ticks: 4,
        domain: [Math.floor(Math.min(...heights)), Math.floor(Math.max(...heights)) + 1],
        tickFormat: ifWhole(power),
        label: `${isMeasured ? "error / noise" : "error"}, in the cells where it is finite and not 0`,
      }}
      marks={[Plot.dot(drawn, { x: "x", y: "y", stroke: "none", render: judged(drawn) })]}
    />
  );
}

export function LinePlot(props: { slice: Slice; across: string }): JSX.Element {
  const { line = [], is_paired } = props.slice;
  const x = lineCells(props.slice);
  const sizes = line.flatMap((cell) => cell.slice(0, 2)).map((value) => Math.abs(Number(value)));
  const largest = Math.max(0, ...sizes.filter(Number.isFinite));
  // The library's scales fail at the ends of the range of numbers.
  const unit = largest > 1e100 || (largest > 0 && largest < 1e-100) ? largest : 1;
  const side = (at: 0 | 1) =>
    line.map((cell) => (typeof cell[at] === "number" ? cell[at] / unit : null));
  const isBad = line.map((cell) => cell[2]);
  const isSpecial = line.map(([, run]) => typeof run === "string");
  return (
    <Chart
      inputs={[props.slice]}
      name="line plot"
      x={{ ...ACROSS, label: props.across, tickFormat: ifWhole(String) }}
      y={{ ...UP, tickFormat: (y) => brief(y * unit) }}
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
