import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { go, placeKeys, select, useAddress } from "./address";
import type { Answers, Place } from "./answers";
import { Awaited, Button, Card, Choice, printable, SIGNS, title } from "./parts";
import { useAnswer } from "./requests";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [150, 44, 186, 56];

function inPixels(sizes: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));
}

function Graph({ nodes, links, is_cut }: Answers["lineage"]): JSX.Element {
  const start = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (nodes.length > 0) start.current?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [nodes]);
  const lowest = Math.min(...nodes.map((node) => node.level));
  const corners = nodes.map((node, i) => ({
    left: 4 + (node.level - lowest) * ACROSS,
    top: 4 + nodes.slice(0, i).filter((other) => other.level === node.level).length * DOWN,
  }));
  const size = {
    width: Math.max(...corners.map((c) => c.left)) + ACROSS,
    height: Math.max(...corners.map((c) => c.top)) + DOWN,
  };
  return (
    <>
      <div class="scroll tall">
        <div class="graph" style={inPixels(size)}>
          <svg {...size} role="img" aria-label="links">
            {links.map(([from, to]) => {
              const [a, b] = [corners[from], corners[to]];
              if (!a || !b) return null;
              const [x, y, u, v] = [a.left + WIDTH, a.top + HEIGHT / 2, b.left, b.top + HEIGHT / 2];
              const carries = nodes[from]?.non_finite && nodes[to]?.non_finite;
              return (
                <path
                  key={`${from} ${to}`}
                  class={carries ? "special" : ""}
                  d={`M${x},${y}C${x + 20},${y} ${u - 20},${v} ${u},${v}`}
                />
              );
            })}
          </svg>
          {nodes.map((node, i) => (
            <button
              key={title(node)}
              ref={i === 0 ? start : undefined}
              type="button"
              class={i === 0 ? "chosen" : ""}
              data-verdict={node.verdict}
              title={`${title(node)}: ${node.verdict}`}
              style={inPixels({ ...corners[i], width: WIDTH, height: HEIGHT })}
              onClick={() => select(node, i === 0 ? { view: "field" } : {})}
            >
              <small>{node.selector}</small>
              <span>
                {node.non_finite ? "NaN/Inf" : SIGNS[node.verdict]}{" "}
                {node.side === "input" ? "in" : "out"} <b>{printable(node.field)}</b>
              </span>
            </button>
          ))}
        </div>
      </div>
      <p class="legend">
        <span>
          Values flow from left to right. Click a field to centre on it, and again to open it.
        </span>
        {is_cut && <span>Some fields are left out.</span>}
      </p>
    </>
  );
}

export function LineageView({ place }: { place: Place }): JSX.Element {
  const { depth = "2" } = useAddress();
  const lineage = useAnswer("lineage", { ...placeKeys(place), depth });
  const origins = useAnswer("origins", {});
  return (
    <>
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
      <Card name="Origins of NaN and Inf" wide>
        <Awaited pending={origins}>
          {(answer) =>
            answer.origins.length === 0 ? (
              <p class="quiet">{["The trace shows none", ...answer.notes].join("; ")}.</p>
            ) : (
              answer.origins.slice(0, 50).map((origin) => (
                <div key={origin.kind + title(origin)}>
                  <pre>{`${origin.kind}  ${title(origin)}\n  ${origin.message.replaceAll("\n", "\n  ")}`}</pre>
                  <p class="path">
                    {[origin, ...origin.trail].map((step) => (
                      <Button key={title(step)} label={title(step)} onClick={() => select(step)} />
                    ))}
                  </p>
                </div>
              ))
            )
          }
        </Awaited>
      </Card>
    </>
  );
}
