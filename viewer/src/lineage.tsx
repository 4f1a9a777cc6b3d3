import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { go, placeKeys, select, useAddress } from "./address";
import type { Answers, Place, Report } from "./answers";
import { Awaited, Card, Choice, More, printable, SIGNS } from "./parts";
import { ReportView } from "./report";
import { type Pending, useAnswer } from "./requests";

const [HEIGHT, DOWN, GAP, LETTER] = [44, 56, 36, 7.9];

function inPixels(sizes: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));
}

function Graph({ nodes, links, left_out }: Answers["lineage"]): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const captions = nodes.map(
    ({ is_non_finite, verdict, place: { side, field } }) =>
      `${is_non_finite ? "NaN/Inf" : SIGNS[verdict]} ${side === "input" ? "in" : "out"} ${printable(field)}`,
  );
  // A column is as wide as its longest name, so that none is cut.
  const widths = new Map<number, number>();
  nodes.forEach(({ level, label }, i) => {
    const width = 16 + LETTER * Math.max(label.length, captions[i]?.length ?? 0);
    widths.set(level, Math.max(widths.get(level) ?? 0, width));
  });
  const boxes = nodes.map(({ level }, i) => ({
    left: [...widths].reduce((sum, [other, width]) => sum + (other < level ? width + GAP : 0), 4),
    top: 4 + nodes.slice(0, i).filter((other) => other.level === level).length * DOWN,
    width: widths.get(level) ?? 0,
    height: HEIGHT,
  }));
  const size = {
    width: Math.max(...boxes.map((box) => box.left + box.width)) + 4,
    height: Math.max(...boxes.map((box) => box.top)) + DOWN,
  };
  // Only for another field, and never the page: a trace that grows must not move it.
  useLayoutEffect(() => {
    const [start, view] = [boxes[0], frame.current];
    if (start && view) view.scrollTo(start.left + (start.width - view.clientWidth) / 2, 0);
  }, [nodes[0]?.title]);
  return (
    <>
      <div ref={frame} class="scroll tall">
        <div class="graph" style={inPixels(size)}>
          <svg {...size} role="img" aria-label="links">
            {links.map(([from, to]) => {
              const [a, b] = [boxes[from], boxes[to]];
              if (!a || !b) return null;
              const [x, y, u, v] = [
                a.left + a.width,
                a.top + HEIGHT / 2,
                b.left,
                b.top + HEIGHT / 2,
              ];
              const carries = nodes[from]?.is_non_finite && nodes[to]?.is_non_finite;
              return (
                <path
                  key={`${from} ${to}`}
                  class={carries ? "special" : ""}
                  d={`M${x},${y}C${x + 20},${y} ${u - 20},${v} ${u},${v}`}
                />
              );
            })}
          </svg>
          {nodes.map(({ place, title, label, verdict }, i) => (
            <button
              key={i}
              type="button"
              class={i === 0 ? "chosen" : ""}
              data-verdict={verdict}
              title={`${title}: ${verdict}`}
              style={inPixels({ ...boxes[i] })}
              onClick={() => select(place, i === 0 ? {} : { view: "lineage" })}
            >
              <span>{label}</span>
              <b>{captions[i]}</b>
            </button>
          ))}
        </div>
      </div>
      <p class="legend">
        <span>
          Values flow from left to right. Click a field to centre on it, and again to open it.
        </span>
        <More name="lineage" count={left_out} noun="fields" />
      </p>
    </>
  );
}

export function LineageView(props: {
  summary: Answers["summary"];
  origins: Pending<Report>;
  place?: Place;
}): JSX.Element {
  const { depth = "2", more_lineage: more } = useAddress();
  const lineage = useAnswer("lineage", props.place && { ...placeKeys(props.place), depth, more });
  // An origin is on one rank, and a joined run has none.
  const onLink = props.summary.is_joined ? { reference: "-" } : {};
  return (
    <>
      <Card name="Origins of NaN and Inf" wide>
        <Awaited pending={props.origins}>
          {(report) => <ReportView report={report} name="origins" onLink={onLink} />}
        </Awaited>
      </Card>
      <Card name="Lineage" wide>
        <div class="controls">
          <Choice
            label="Calls each way"
            value={depth}
            options={["1", "2", "4", "8", "16"]}
            onChange={(value) => go({ depth: value })}
          />
        </div>
        <Awaited pending={lineage}>{(answer) => <Graph {...answer} />}</Awaited>
      </Card>
    </>
  );
}
