import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { go, useAddress } from "./address";
import type { Answers } from "./answers";
import { Awaited, Button, brief, Card, Drag, duration, printable } from "./parts";
import { useAnswer } from "./requests";

const lastName = (path: string): string => printable(path.slice(path.lastIndexOf("/") + 1));

function Tree({ stages, changes, notes }: Answers["profile"]): JSX.Element {
  const hasDevice = stages.some((row) => row.enqueue_s !== null);
  const header = [
    "stage",
    "calls",
    ...(hasDevice ? ["enqueue"] : []),
    "inclusive",
    "exclusive",
    "share",
    ...(changes ? ["a call", "in the reference", "speed-up"] : []),
  ];
  return (
    <>
      <div class="scroll tall">
        <table class="numbers tree">
          <tr>
            {header.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
          {stages.map((row) => {
            const change = changes?.find((each) => each.stage === row.stage);
            const around = stages.filter((other) => row.stage.startsWith(`${other.stage}/`));
            return (
              <tr key={row.stage}>
                <td style={{ paddingLeft: `${8 + 18 * around.length}px` }}>
                  {printable(
                    row.stage.slice(around.length && (around.at(-1)?.stage.length ?? 0) + 1),
                  )}{" "}
                  <span class="quiet">{row.kind}</span>
                </td>
                <td>{row.calls.toLocaleString("en")}</td>
                {hasDevice && <td>{duration(row.enqueue_s)}</td>}
                <td>{duration(row.inclusive_s)}</td>
                <td>{duration(row.exclusive_s)}</td>
                <td>
                  {(100 * row.share).toFixed(1)}% <progress value={row.share} />
                </td>
                {changes && (
                  <>
                    <td>{duration(change?.call_s)}</td>
                    <td>{duration(change?.other_call_s)}</td>
                    <td>
                      {change?.speed_up && `${brief(change.speed_up)}×`}{" "}
                      <span class="quiet">{change?.change.replace("-", " ")}</span>
                    </td>
                  </>
                )}
              </tr>
            );
          })}
        </table>
      </div>
      {notes.map((text) => (
        <p key={text} class="quiet">
          {text}
        </p>
      ))}
    </>
  );
}

function Lanes(props: Answers["timeline"] & { onRange: (range: string) => void }): JSX.Element {
  const { from, to, lanes, stages, is_cut, onRange } = props;
  const [drag, setDrag] = useState<[number, number]>();
  const percent = (ns: number): number =>
    (100 * (Math.min(Math.max(ns, from), to) - from)) / (to - from);
  const timeAt = (event: PointerEvent): number => {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    return from + ((event.clientX - box.left) / box.width) * (to - from);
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
        <span class="quiet">
          Drag to zoom. Spans include the time of recording.{" "}
          {is_cut && "Only the first threads are shown."}
        </span>
      </div>
      <div
        class="lanes"
        onPointerDown={(event) => setDrag([timeAt(event), timeAt(event)])}
        onPointerMove={(event) => drag && setDrag([drag[0], timeAt(event)])}
        onPointerLeave={() => setDrag(undefined)}
        onPointerUp={() => {
          if (drag && Math.abs(drag[0] - drag[1]) > quarter / 50)
            show(Math.min(...drag), Math.max(...drag));
          setDrag(undefined);
        }}
      >
        {lanes.map(({ name, spans }, i) => (
          <div key={`${name} ${spans[0]}`}>
            {name !== lanes[i - 1]?.name && <small class="quiet">{printable(name)}</small>}
            <div class="lane">
              {spans.map(([begin, end, stage, call, calls]) => (
                <span
                  key={`${begin} ${stage} ${call}`}
                  title={`${printable(stages[stage] ?? "")}#${call}${calls > 1 ? ` and ${calls - 1} more` : ""}: ${duration((end - begin) / 1e9)}`}
                  style={{
                    left: `${percent(begin)}%`,
                    width: `${percent(end) - percent(begin)}%`,
                    background: `oklch(${0.72 + 0.07 * (stage % 3)} 0.09 ${240 + 137 * stage})`,
                  }}
                >
                  {percent(end) - percent(begin) > 2 && lastName(stages[stage] ?? "")}
                </span>
              ))}
            </div>
          </div>
        ))}
        {drag && <Drag down={[0, 100]} across={drag.map(percent)} />}
      </div>
      <div class="ends">
        <span>{duration(from / 1e9)}</span>
        <span>{duration((to - from) / 1e9)} across</span>
        <span>{duration(to / 1e9)}</span>
      </div>
    </>
  );
}

function Timeline({ of }: { of: "run" | "reference" }): JSX.Element {
  const key = `${of}_range`;
  const timeline = useAnswer("timeline", { of, range: useAddress()[key] });
  return (
    <Card name={`Timeline of the ${of}`} wide>
      <Awaited pending={timeline}>
        {(answer) => <Lanes {...answer} onRange={(range) => go({ [key]: range })} />}
      </Awaited>
    </Card>
  );
}

export function ProfileView({ hasReference }: { hasReference: boolean }): JSX.Element {
  const profile = useAnswer("profile", {});
  return (
    <>
      <Card name="Stages" wide>
        <Awaited pending={profile}>{(answer) => <Tree {...answer} />}</Awaited>
      </Card>
      {profile.answer && <Timeline of="run" />}
      {profile.answer && hasReference && <Timeline of="reference" />}
    </>
  );
}
