// One slice of a field: its heat maps, and the controls that pick it.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { adjust, go, placeKeys, select, useAddress } from "./address";
import type { Cell, Place, Slice } from "./answers";
import { Heatmap, type Point, SPECIALS } from "./heatmap";
import { Button, Choice, printable, Swatch } from "./parts";
import { ErrorLine, LinePlot } from "./plots";
import { isReport, useAnswer } from "./requests";

const SCALES = ["linear", "log"];

export function axisName(slice: Slice, axis: number): string {
  return printable(
    slice.names[axis] || (slice.shape.length <= 3 ? "ijk".charAt(axis) : `axis ${axis}`),
  );
}

function Readout({ cell }: { cell: Cell }): JSX.Element {
  return (
    <p class="readout" role="status">
      <b>[{cell.index.join(",")}]</b>
      {cell.reference !== undefined && <span>reference {cell.reference}</span>}
      <span>run {cell.run}</span>
      {cell.error !== undefined && <span>error {cell.error}</span>}
      {cell.noise !== undefined && <span>noise {cell.noise}</span>}
    </p>
  );
}

function Slider(props: { slice: Slice; axis: number; layers: boolean[] }): JSX.Element {
  const { slice, axis, layers } = props;
  const first = slice.origin[axis] ?? 0;
  const index = useAddress().index?.split(",").map(Number) ?? slice.cell.index;
  const marks = layers.map((isBad, at) => (isBad ? `M${at},0h1v1h-1z` : "")).join("");
  return (
    <label class="slider">
      <span>
        {axisName(slice, axis)} = {index[axis]}
      </span>
      <span>
        <input
          type="range"
          aria-label={axisName(slice, axis)}
          disabled={isReport}
          min={first}
          max={first + (slice.shape[axis] ?? 1) - 1}
          value={index[axis]}
          onInput={(event) =>
            adjust({
              index: slice.cell.index.with(axis, Number(event.currentTarget.value)).join(","),
            })
          }
        />
        <svg
          viewBox={`0 0 ${layers.length || 1} 1`}
          preserveAspectRatio="none"
          role="img"
          aria-label="layers with bad cells"
        >
          <path d={marks} />
        </svg>
      </span>
    </label>
  );
}

function Controls({ slice, layers }: { slice: Slice; layers: boolean[][] }): JSX.Element {
  const address = useAddress();
  const options = Object.keys(slice.shape);
  const setAxis = (position: number, axis: number): void =>
    go({
      axes: (slice.axes.includes(axis)
        ? slice.axes.toReversed()
        : slice.axes.with(position, axis)
      ).join(","),
      zoom: "",
    });
  return (
    <div class="controls">
      {slice.plane && !isReport && (
        <>
          {["down", "across"].map((label, position) => (
            <Choice
              key={label}
              label={label}
              value={String(slice.axes[position])}
              options={options}
              nameOf={(axis) => axisName(slice, Number(axis))}
              onChange={(axis) => setAxis(position, Number(axis))}
            />
          ))}
          <Choice
            label="values"
            value={address.values ?? "linear"}
            options={SCALES}
            onChange={(values) => go({ values })}
          />
          {slice.is_paired && (
            <Choice
              label="errors"
              value={address.errors ?? "log"}
              options={SCALES}
              onChange={(errors) => go({ errors })}
            />
          )}
          <Button label="Zoom out" disabled={!address.zoom} onClick={() => go({ zoom: "" })} />
        </>
      )}
      {options.map(
        (key, axis) =>
          slice.shape[axis] !== 1 &&
          (!slice.plane || !slice.axes.includes(axis)) && (
            <Slider key={key} slice={slice} axis={axis} layers={layers[axis] ?? []} />
          ),
      )}
    </div>
  );
}

function frameOf(slice: Slice): { corners: string[]; aspect: number; picked?: Point } {
  const axes = slice.axes.map((axis) => axisName(slice, axis));
  const [down = -1, across = -1] = slice.window.map(
    ([first, count], i) => ((slice.cell.index[slice.axes[i] ?? 0] ?? 0) - first + 0.5) / count,
  );
  return {
    corners: slice.window.map(
      ([first, count], i) => `${i ? "→" : "↓"} ${axes[i]} ${first} to ${first + count - 1}`,
    ),
    aspect: (slice.window[0]?.[1] ?? 1) / (slice.window[1]?.[1] ?? 1),
    picked: [down, across].every((share) => share > 0 && share < 1) ? [down, across] : undefined,
  };
}

export function Texts({ texts }: { texts: { reference?: string; run: string } }): JSX.Element {
  return (
    <div class="beside">
      {(["reference", "run"] as const).map(
        (side) =>
          texts[side] !== undefined && (
            <figure key={side} class="heatmap">
              <figcaption>{side}</figcaption>
              <pre class="scroll tall">{texts[side]}</pre>
            </figure>
          ),
      )}
    </div>
  );
}

/** The one picture that shows where a field is bad. */
export function Glimpse({ place }: { place: Place }): JSX.Element | null {
  const slice = useAnswer("slice", placeKeys(place)).answer;
  if (!slice || "texts" in slice) return null;
  const { plane, line } = slice;
  const layer = plane?.layers.find((each) => each.is_error) ?? plane?.layers[0];
  if (plane && layer)
    return <Heatmap {...{ plane, layer }} {...frameOf(slice)} onDrag={() => select(place)} />;
  const Line =
    line?.every((cell) => typeof cell[3] === "number") && slice.is_paired ? ErrorLine : LinePlot;
  return line ? <Line slice={slice} across={axisName(slice, 0)} /> : null;
}

export function SliceView(props: { slice: Slice; place: Place; layers: boolean[][] }): JSX.Element {
  const { slice, place, layers } = props;
  const [pointed, setPointed] = useState<string>();
  const hovered = useAnswer(
    "cell",
    pointed && !isReport ? { ...placeKeys(place), index: pointed } : undefined,
  );
  const cellAt = (point: Point): number[] =>
    slice.window.map(([first, count], i) => first + Math.floor((point[i] ?? 0) * count));
  const indexAt = (point: Point): string =>
    slice.cell.index.map((at, axis) => cellAt(point)[slice.axes.indexOf(axis)] ?? at).join(",");
  const onDrag = (from: Point, to: Point): void => {
    if (isReport) return;
    const isClick = Math.hypot(from[0] - to[0], from[1] - to[1]) < 0.02;
    const zoom = cellAt(from).flatMap((a, i) => [
      Math.min(a, cellAt(to)[i] ?? a),
      Math.abs(a - (cellAt(to)[i] ?? a)) + 1,
    ]);
    go(isClick ? { index: indexAt(to) } : { zoom: zoom.join(",") });
  };
  const { plane } = slice;
  return (
    <>
      <Controls slice={slice} layers={layers} />
      <Readout cell={(pointed && hovered.answer) || slice.cell} />
      {plane && (
        <>
          <div class="heatmaps">
            {plane.layers.map((layer) => (
              <Heatmap
                key={layer.name}
                {...{ plane, layer, onDrag }}
                {...frameOf(slice)}
                onPoint={(point) => setPointed(point && indexAt(point))}
              />
            ))}
          </div>
          <p class="legend">
            {Object.entries(SPECIALS).map(([name, colour]) => (
              <Swatch key={name} label={name} colour={colour} />
            ))}
            <Swatch label="halo" class="halo" />
            <Swatch label="bad cell" class="boxed" />
            <Swatch label="picked" class="ring" />
            <Swatch label="zero" />
            {!isReport && (
              <span>
                Beside bad cells, errors that pass are faint. Drag to zoom; click to pick a cell.
              </span>
            )}
          </p>
        </>
      )}
    </>
  );
}
