import type { JSX } from "preact";
import type { Excerpt } from "./answers";
import { Command } from "./parts";

/** The source of each program, side by side. */
export function Sources({ sources }: { sources: Excerpt[] }): JSX.Element | null {
  if (sources.length === 0) return null;
  return (
    <div class="beside wide">
      {sources.map(({ side, where, path, line, remark, lines, debug }) => (
        <section key={side} class="card source" aria-label={`Source of the ${side}`}>
          <h2>
            {side} <code title={path}>{where}</code> <span class="quiet">{remark}</span>
          </h2>
          {lines.map(([number, text]) => (
            <pre key={number} data-line={number} aria-current={number === line}>
              {text}
            </pre>
          ))}
          {debug && <Command text={debug} />}
        </section>
      ))}
    </div>
  );
}
