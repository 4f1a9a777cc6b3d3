import type { JSX } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Layer, Plane } from "./answers";
import { Drag } from "./parts";

/** Down and across, each from 0 to 1. */
export type Point = [number, number];

// Both maps grow steadily lighter, which every kind of colour vision can follow.
const VALUES = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const ERRORS = ["#2a0b4d", "#781c6d", "#cf4446", "#fb9b06"];
const LEVELS = 250;
export const SPECIALS = { NaN: "#ff2bd6", "+Inf": "#ffffff", "−Inf": "#00e5ff", fill: "#8a8a8a" };
const BAD = 1;
// So many bad cells are boxed; more are plain from their colour.
const MOST_BOXED = 300;

/** Each entry is the four bytes of a pixel. */
function palette(stops: string[]): Uint32Array {
  const channels = (colour: string): number[] =>
    [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  const levels = Array.from({ length: LEVELS }, (_, level) => {
    const at = (level / LEVELS) * (stops.length - 1);
    const [from, to] = [0, 1].map((step) => channels(stops[Math.floor(at) + step] ?? ""));
    return [...(from ?? []).map((value, i) => value + ((to?.[i] ?? 0) - value) * (at % 1)), 255];
  });
  const specials = Object.values(SPECIALS).map((colour) => [...channels(colour), 255]);
  return new Uint32Array(new Uint8Array([...levels, [0, 0, 0, 0], ...specials].flat()).buffer);
}
const PALETTES = { values: palette(VALUES), errors: palette(ERRORS) };

function byteAt(hex: string, at: number): number {
  const digit = (code: number): number => code - (code > 57 ? 87 : 48);
  return digit(hex.charCodeAt(2 * at)) * 16 + digit(hex.charCodeAt(2 * at + 1));
}

function draw(canvas: HTMLCanvasElement, { rows, columns, flags }: Plane, layer: Layer): void {
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  const colours = layer.is_error ? PALETTES.errors : PALETTES.values;
  // Rounding must not drown what is wrong.
  const fades = layer.is_error && /[13]/.test(flags);
  for (let at = 0; at < rows * columns; at++) {
    const code = byteAt(layer.codes, at);
    pixels[at] = colours[code] ?? 0;
    if (fades && code < LEVELS && !(byteAt(flags, at) & BAD)) image.data[4 * at + 3] = 70;
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}

/** The pixels that have a flag, as rows and columns. */
function flagged({ columns, flags }: Plane, pattern: RegExp): Point[] {
  return Array.from(flags.matchAll(pattern), ({ index }) => [
    Math.floor(index / 2 / columns),
    (index >> 1) % columns,
  ]);
}

function haloShape(plane: Plane): string {
  const squares = flagged(plane, /[23]/g).map(([row, column]) => {
    const [y, x] = [row / plane.rows, column / plane.columns];
    return `M${x},${y}h${1 / plane.columns}v${1 / plane.rows}H${x}z`;
  });
  return squares.join("");
}

const inPercent = ([down, across]: Point): Record<string, string> => ({
  top: `${100 * down}%`,
  left: `${100 * across}%`,
});

function Marks({ plane, layer }: { plane: Plane; layer: Layer }): JSX.Element {
  const clip = useId();
  const halo = useMemo(() => haloShape(plane), [plane]);
  const bad = useMemo(() => (layer.is_error ? flagged(plane, /[13]/g) : []), [plane, layer]);
  const size = { width: `${100 / plane.columns}%`, height: `${100 / plane.rows}%` };
  return (
    <>
      {halo && (
        <i class="halo" style={{ clipPath: `url(#${clip})` }}>
          <svg aria-hidden="true">
            <clipPath id={clip} clipPathUnits="objectBoundingBox">
              <path d={halo} />
            </clipPath>
          </svg>
        </i>
      )}
      {bad.length <= MOST_BOXED &&
        bad.map(([row, column], i) => (
          <i
            key={i}
            class="boxed"
            style={{
              ...size,
              ...inPercent([(row + 0.5) / plane.rows, (column + 0.5) / plane.columns]),
            }}
          />
        ))}
    </>
  );
}

export function Heatmap(props: {
  plane: Plane;
  layer: Layer;
  aspect: number;
  corners: string[];
  picked?: Point;
  onPoint?: (point?: Point) => void;
  onDrag: (from: Point, to: Point) => void;
}): JSX.Element {
  const { plane, layer } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const [drag, setDrag] = useState<[Point, Point]>();
  useLayoutEffect(() => {
    if (canvas.current) draw(canvas.current, plane, layer);
  }, [plane, layer]);
  const pointOf = (event: PointerEvent): Point => {
    const box = canvas.current?.getBoundingClientRect() ?? new DOMRect();
    const within = (share: number): number => Math.min(Math.max(share, 0), 0.999999);
    return [
      within((event.clientY - box.top) / box.height),
      within((event.clientX - box.left) / box.width),
    ];
  };
  const ends = (axis: 0 | 1): number[] => drag?.map((point) => 100 * point[axis]) ?? [];
  return (
    <figure class="heatmap">
      <figcaption>{layer.name}</figcaption>
      <div class="picture">
        <canvas
          ref={canvas}
          aria-label={layer.name}
          width={plane.columns}
          height={plane.rows}
          style={{
            aspectRatio: `1 / ${Math.min(Math.max(props.aspect, 0.3), 1)}`,
            // Where it may be shrunk, no pixel must be dropped.
            imageRendering:
              Math.max(plane.rows, plane.columns) <= 250 ||
              Math.min(plane.rows, plane.columns) <= 32
                ? "pixelated"
                : "auto",
          }}
          onPointerDown={(event) => {
            event.currentTarget.setPointerCapture(event.pointerId);
            setDrag([pointOf(event), pointOf(event)]);
          }}
          onPointerMove={(event) => {
            props.onPoint?.(pointOf(event));
            if (drag) setDrag([drag[0], pointOf(event)]);
          }}
          onPointerUp={(event) => {
            if (drag) props.onDrag(drag[0], pointOf(event));
            setDrag(undefined);
          }}
          onPointerLeave={() => props.onPoint?.()}
        />
        <Marks {...{ plane, layer }} />
        {props.picked && <i class="picked" style={inPercent(props.picked)} />}
        {drag && <Drag down={ends(0)} across={ends(1)} />}
      </div>
      <div class="ends">
        {props.corners.map((text) => (
          <span key={text}>{text}</span>
        ))}
      </div>
      <div
        class="bar"
        style={{ background: `linear-gradient(to right, ${layer.is_error ? ERRORS : VALUES})` }}
      />
      <div class="ends">
        <span>{layer.ends[0] ?? "no finite value to draw"}</span>
        <span>{layer.ends[1]}</span>
      </div>
    </figure>
  );
}
