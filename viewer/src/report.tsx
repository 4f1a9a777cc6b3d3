// Lays out a command's report. Its order, folding and words are the command's.
import type { JSX } from "preact";
import { type Parameters, select } from "./address";
import type { Block, Part, Report, Spans } from "./answers";
import { Button, Command, More } from "./parts";

interface Context {
  /** What the address calls the list. */
  name?: string;
  /** What a link changes besides the place. */
  onLink?: Parameters;
}

function Text({ spans, onLink }: { spans: Spans } & Context): JSX.Element {
  return (
    <>
      {spans.map(({ text, tone = "", place }, i) =>
        place ? (
          <Button
            key={i}
            class={`link ${tone}`}
            label={text}
            onClick={() => select(place, onLink)}
          />
        ) : (
          <span key={i} class={tone}>
            {text}
          </span>
        ),
      )}
    </>
  );
}

function Piece({ block, name, onLink }: { block: Block } & Context): JSX.Element {
  const text = <Text spans={block.text} onLink={onLink} />;
  if (block.kind === "command")
    return (
      <Command text={block.text.map((span) => span.text).join("")}>
        <Text spans={block.label} />
      </Command>
    );
  if (block.kind !== "table") {
    const indent = block.text[0]?.text.match(/^ */)?.[0].length ?? 0;
    return (
      <p class="line" style={{ "--indent": indent }}>
        {text} {block.kind === "cut" && name && <More name={name} />}
      </p>
    );
  }
  return (
    <div class="scroll tall">
      <table class="figures">
        {block.rows.map((cells, row) => (
          <tr key={row}>
            {cells.map((spans, column) => {
              const Tag = row === 0 && block.has_headings ? "th" : "td";
              return (
                <Tag key={column} class={block.is_left[column] ? "words" : ""}>
                  <Text {...{ spans, onLink }} />
                </Tag>
              );
            })}
          </tr>
        ))}
      </table>
    </div>
  );
}

export function ReportView(props: { report: Report; parts?: Part[] } & Context): JSX.Element {
  const { report, parts, ...context } = props;
  return (
    <div class="report">
      {report.blocks.map(
        (block, i) =>
          (parts?.includes(block.part) ?? true) && <Piece key={i} block={block} {...context} />,
      )}
      {(parts?.includes("rest") ?? true) && (
        <More name={context.name ?? ""} count={report.left_out} noun="lines" />
      )}
    </div>
  );
}
