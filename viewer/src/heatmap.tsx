import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Layer, Plane } from "./answers";
import { Drag } from "./parts";

/** Down and across, each from 0 to 1. */
export type Point = [number, number];

// Both maps grow steadily lighter, which every kind of colour vision can follow.
const VALUES = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const ERRORS = ["#2a0b4d", "#781c6d", "#cf4446", "#fb9b06"];
const LEVELS = 250;
export const SPECIALS = { NaN: "#ff2bd6", "+Inf": "#ffffff", "−Inf": "#00e5ff", fill: "#8a8a8a" };
const [BAD, HALO] = [1, 2];
const SIDE = 768;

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

function draw(canvas: HTMLCanvasElement, plane: Plane, layer: Layer): void {
  const { rows, columns } = plane;
  const [width, height] = [canvas.width / columns, canvas.height / rows];
  const image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer);
  const [colours, codes] = [layer.is_error ? PALETTES.errors : PALETTES.values, layer.codes];
  const hasBad = /[13]/.test(plane.flags);
  const [halo, bad] = [new Path2D(), [] as number[]];
  for (let at = 0; at < rows * columns; at++) {
    pixels[at] = colours[byteAt(codes, at)] ?? 0;
    const flags = byteAt(plane.flags, at);
    if (flags & HALO)
      halo.rect((at % columns) * width, Math.floor(at / columns) * height, width, height);
    if (flags & BAD) bad.push(at);
    // Rounding must not drown what is wrong.
    else if (hasBad && layer.is_error && byteAt(codes, at) < LEVELS) image.data[4 * at + 3] = 70;
  }
  const small = new OffscreenCanvas(columns, rows);
  small.getContext("2d")?.putImageData(image, 0, 0);
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.reset();
  pen.imageSmoothingEnabled = false;
  pen.lineWidth = 3;
  pen.drawImage(small, 0, 0, canvas.width, canvas.height);
  // A few bad cells are boxed, large enough to be seen; many are plain from their colour.
  for (const at of layer.is_error && bad.length <= 300 ? bad : []) {
    const [across, down] = [Math.max(width, 14), Math.max(height, 14)];
    pen.strokeStyle = "#e5261f";
    pen.strokeRect(
      ((at % columns) + 0.5) * width - across / 2,
      (Math.floor(at / columns) + 0.5) * height - down / 2,
      across,
      down,
    );
  }
  if (!/[23]/.test(plane.flags)) return;
  pen.clip(halo);
  for (let offset = 0; offset < 2 * SIDE; offset += 12) {
    pen.moveTo(offset, 0);
    pen.lineTo(offset - SIDE, SIDE);
  }
  pen.strokeStyle = "#b0b0b0";
  pen.stroke();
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
          width={SIDE}
          height={Math.round(SIDE * Math.min(Math.max(props.aspect, 0.3), 1))}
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
        {props.picked && (
          <i
            class="picked"
            style={{ top: `${100 * props.picked[0]}%`, left: `${100 * props.picked[1]}%` }}
          />
        )}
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
