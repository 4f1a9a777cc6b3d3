import type { ComponentChildren, JSX } from "preact";
import { isSame, select } from "./address";
import type { Answers, Mark, Place, Real } from "./answers";
import { brief, title } from "./parts";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [640, 230, 58, 36, 14];
type Scale = (value: number) => number;
type Range = [low: number, high: number];

function rangeOf(values: number[]): Range {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (values.length === 0) return [0, 1];
  return low < high ? [low, high] : [low - 1, high + 1];
}

function ticks([low, high]: Range, whole: boolean): number[] {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = Math.max(
    ([1, 2, 5].find((k) => (high - low) / (k * power) <= 7) ?? 10) * power,
    whole ? 1 : 0,
  );
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.min(Math.floor(high / step) - first + 1, 12) },
    (_, i) => (first + i) * step,
  );
}

const power = (exponent: number): string => `1e${exponent}`;

function Frame(props: {
  label: string;
  across: string;
  x: Range;
  y: Range;
  xText?: (x: number) => string;
  yText?: (y: number) => string;
  children: (x: Scale, y: Scale) => ComponentChildren;
}): JSX.Element {
  const share = (value: number, [low, high]: Range): number => (value - low) / (high - low);
  const x: Scale = (value) => LEFT + 8 + share(value, props.x) * (WIDTH - LEFT - EDGE - 16);
  const y: Scale = (value) => HEIGHT - BOTTOM - share(value, props.y) * (HEIGHT - BOTTOM - EDGE);
  return (
    <svg class="plot" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={props.label}>
      {ticks(props.y, props.yText !== undefined).map((tick) => (
        <g key={tick}>
          <line class="rule" x1={LEFT} x2={WIDTH - EDGE} y1={y(tick)} y2={y(tick)} />
          <text x={LEFT - 6} y={y(tick) + 4} text-anchor="end">
            {(props.yText ?? brief)(tick)}
          </text>
        </g>
      ))}
      {ticks(props.x, true).map((tick) => (
        <text key={tick} x={x(tick)} y={HEIGHT - BOTTOM + 16} text-anchor="middle">
          {(props.xText ?? String)(tick)}
        </text>
      ))}
      <text x={(LEFT + WIDTH) / 2} y={HEIGHT - 3} text-anchor="middle">
        {props.across}
      </text>
      {props.children(x, y)}
    </svg>
  );
}

const isPositive = (value: Real): value is number => typeof value === "number" && value > 0;

export function GrowthPlot({ points, place }: { points: Mark[]; place: Place }): JSX.Element {
  const [low, high] = rangeOf(
    points
      .flatMap((p) => [p.error, p.limit])
      .filter(isPositive)
      .map(Math.log10),
  );
  const [floor, top] = [Math.floor(low) - 1, Math.ceil(high)];
  const height = (value: Real): number =>
    typeof value === "string" ? top : Math.max(Math.log10(value), floor);
  return (
    <Frame
      label="error against call"
      across="call"
      x={rangeOf(points.map((p) => p.call))}
      y={[floor, top]}
      yText={(y) => (y === floor ? "0" : power(y))}
    >
      {(x, y) => {
        const line = (key: "error" | "limit"): string =>
          points.map((p) => `${x(p.call)},${y(height(p[key]))}`).join(" ");
        const [first, last] = [points[0], points.at(-1)].map((p) => y(height(p?.limit ?? 0)));
        const [left, right] = [LEFT, WIDTH - EDGE];
        return (
          <>
            <polygon
              class="noise"
              points={`${left},${y(floor)} ${left},${first} ${line("limit")} ${right},${last} ${right},${y(floor)}`}
            />
            <polyline class="trend" points={line("error")} />
            {points.map((p) => (
              // biome-ignore lint/a11y/noStaticElementInteractions: the call selector does it by keys.
              <circle
                key={p.call}
                data-verdict={p.verdict}
                class={isSame(p, place) ? "chosen" : ""}
                cx={x(p.call)}
                cy={y(height(p.error))}
                r={points.length > 80 ? 2.5 : 5}
                onClick={() => select(p)}
              >
                <title>{`${title(p)}: ${p.verdict}, ${brief(p.error)}`}</title>
              </circle>
            ))}
          </>
        );
      }}
    </Frame>
  );
}

export function LinePlot({
  slice,
  across,
}: {
  slice: Answers["slice"];
  across: string;
}): JSX.Element {
  const line = slice.line ?? [];
  const [first, count] = slice.window.at(-1) ?? [0, 1];
  const at = (i: number): number => first + Math.ceil((i * count) / line.length);
  const values = line.flat().filter((value) => typeof value === "number");
  return (
    <Frame
      label="line plot"
      across={across}
      x={rangeOf([first, first + count - 1])}
      y={rangeOf(values)}
    >
      {(x, y) => {
        const path = (side: 0 | 1): string =>
          line
            .map((cell, i) => {
              const value = cell[side];
              if (typeof value !== "number") return "";
              return `${typeof line[i - 1]?.[side] === "number" ? "L" : "M"}${x(at(i))},${y(value)}h0.1`;
            })
            .join("");
        return (
          <>
            {line.map(
              ([, run, isBad], i) =>
                (isBad || typeof run === "string") && (
                  <line
                    key={at(i)}
                    class={typeof run === "string" ? "special" : "bad"}
                    x1={x(at(i))}
                    x2={x(at(i))}
                    y1={EDGE}
                    y2={HEIGHT - BOTTOM}
                  />
                ),
            )}
            {slice.is_paired && <path class="reference" d={path(0)} />}
            <path class="run" d={path(1)} />
          </>
        );
      }}
    </Frame>
  );
}

export function Histogram({ decades }: { decades: Answers["cells"]["decades"] }): JSX.Element {
  const [low, high] = rangeOf(decades.map(([exponent]) => exponent));
  const top = Math.ceil(
    Math.log10(Math.max(...decades.map(([, [passing, bad]]) => passing + bad), 10)),
  );
  return (
    <Frame
      label="histogram of errors"
      across="error"
      x={[low, high + 1]}
      y={[-0.3, top]}
      xText={power}
      yText={(y) => brief(10 ** y)}
    >
      {(x, y) =>
        decades.flatMap(([exponent, counts]) =>
          counts.map(
            (count, isBad) =>
              count > 0 && (
                <rect
                  key={`${exponent} ${isBad ? "bad" : "passing"}`}
                  data-verdict={isBad ? "wrong" : "equivalent"}
                  x={x(exponent + (isBad && counts[0] ? 0.5 : 0))}
                  width={(x(1) - x(0)) * (counts[0] && counts[1] ? 0.46 : 0.94)}
                  y={y(Math.log10(count))}
                  height={y(-0.3) - y(Math.log10(count))}
                >
                  <title>{`${count} ${isBad ? "bad" : "passing"} cells, off by ${power(exponent)} to ${power(exponent + 1)}`}</title>
                </rect>
              ),
          ),
        )
      }
    </Frame>
  );
}
