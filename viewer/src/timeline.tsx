import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { go, useAddress } from "./address";
import type { Answers } from "./answers";
import { Awaited, Button, Card, Drag, More, printable, Swatch } from "./parts";
import { useAnswer } from "./requests";

const colourOf = (number = 0): string =>
  `oklch(${0.72 + 0.07 * (number % 3)} 0.09 ${240 + 137 * number})`;

function Lanes(props: Answers["timeline"] & { onRange: (range: string) => void }): JSX.Element {
  const { from, to, axis, lanes, stages, left_out, onRange } = props;
  const [drag, setDrag] = useState<[number, number]>();
  const within = (ns: number): number => Math.min(Math.max(ns, from), to);
  const percent = (ns: number): number => (100 * (within(ns) - from)) / (to - from);
  const timeAt = (event: PointerEvent): number => {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    return within(from + ((event.clientX - box.left) / box.width) * (to - from));
  };
  const show = (first: number, last: number): void =>
    onRange([first, last].map((ns) => Math.max(Math.round(ns), 0)).join(","));
  const quarter = (to - from) / 4;
  return (
    <>
      <div class="controls">
        <Button label="Zoom in" onClick={() => show(from + quarter, to - quarter)} />
        <Button label="Zoom out" onClick={() => show(from - 2 * quarter, to + 2 * quarter)} />
        <Button
          label="Earlier"
          disabled={from === 0}
          onClick={() => show(from - quarter, to - quarter)}
        />
        <Button label="Later" onClick={() => show(from + quarter, to + quarter)} />
        <Button label="Whole run" onClick={() => onRange("")} />
        <span class="quiet">Drag to zoom. Spans include the time of recording.</span>
      </div>
      <div class="ends">
        {axis.map((text, i) => (
          <span key={i}>{text}</span>
        ))}
      </div>
      <div
        class="lanes"
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag([timeAt(event), timeAt(event)]);
        }}
        onPointerMove={(event) => drag && setDrag([drag[0], timeAt(event)])}
        onPointerUp={(event) => {
          const ends = [drag?.[0] ?? timeAt(event), timeAt(event)];
          if (Math.max(...ends) - Math.min(...ends) > quarter / 50)
            show(Math.min(...ends), Math.max(...ends));
          setDrag(undefined);
        }}
      >
        {lanes.map(({ name, spans }, i) => (
          <div key={i}>
            {name !== lanes[i - 1]?.name && <small class="quiet">{printable(name)}</small>}
            <div class="lane">
              {spans.map(([begin, end, stage, words, hasFailed], at) => {
                const path = printable(stages[stage]?.path ?? "");
                const width = percent(end) - percent(begin);
                return (
                  <span
                    key={at}
                    title={path + words}
                    class={hasFailed ? "failed" : ""}
                    style={{
                      left: `${percent(begin)}%`,
                      width: `${width}%`,
                      background: colourOf(stages[stage]?.colour),
                    }}
                  >
                    {width > 2 && path.slice(path.lastIndexOf("/") + 1)}
                  </span>
                );
              })}
            </div>
          </div>
        ))}
        {drag && <Drag down={[0, 100]} across={drag.map(percent)} />}
      </div>
      <More name="lanes" count={left_out} noun="lanes" />
      <p class="legend scroll">
        {stages.map(({ path, colour }) => (
          <Swatch key={path} label={printable(path)} colour={colourOf(colour)} />
        ))}
        <Swatch label="ended by an exception, or never" class="boxed" />
      </p>
    </>
  );
}

export function Timeline({ of }: { of: "run" | "reference" }): JSX.Element {
  const key = `${of}_range`;
  const { [key]: range, only, more_lanes: more } = useAddress();
  const timeline = useAnswer("timeline", { of, range, only, more });
  return (
    <Card name={`Timeline of the ${of}`} wide>
      <Awaited pending={timeline}>
        {(answer) => <Lanes {...answer} onRange={(text) => go({ [key]: text })} />}
      </Awaited>
    </Card>
  );
}
