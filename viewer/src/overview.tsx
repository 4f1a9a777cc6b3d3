import type { JSX } from "preact";
import { go, isSame, placeKeys, select, useAddress } from "./address";
import type { Answers, Place } from "./answers";
import {
  Awaited,
  Button,
  brief,
  Card,
  Entry,
  printable,
  SIGNS,
  Swatch,
  title,
  Verdict,
} from "./parts";
import { Drawing, GrowthPlot } from "./plots";
import { isReport, useAnswer } from "./requests";

type Summary = Answers["summary"];

function Grid({ grid, place }: { grid: Answers["grid"]; place?: Place }): JSX.Element {
  if (grid.rows.length === 0)
    return (
      <p class="quiet">
        There are no fields here. Clear the filters, or record at level summary or full.
      </p>
    );
  const cells = new Map(grid.cells.map((cell) => [`${cell.row} ${cell.column}`, cell]));
  return (
    <>
      <div class="scroll tall">
        <table class="grid">
          <tr>
            <td />
            <td />
            {grid.columns.map((name) => (
              <th key={name} scope="col">
                <span>{printable(name)}</span>
              </th>
            ))}
          </tr>
          {grid.rows.map(({ stage, side }, row) => (
            <tr key={`${side} ${stage}`}>
              <th scope="row">{grid.rows[row - 1]?.stage !== stage && printable(stage)}</th>
              <td class="quiet">{side}</td>
              {grid.columns.map((name, column) => {
                const cell = cells.get(`${row} ${column}`);
                const label = cell && `${title(cell)}: ${cell.verdict}`;
                const isChosen = cell && place && isSame({ ...cell, call: place.call }, place);
                return (
                  <td key={name}>
                    {cell && (
                      <button
                        type="button"
                        data-verdict={cell.verdict}
                        class={isChosen ? "chosen" : ""}
                        aria-label={label}
                        title={
                          cell.error ? `${label}, off by ${brief(cell.error)} of its scale` : label
                        }
                        onClick={() => select(cell, isSame(cell, place) ? { view: "field" } : {})}
                      >
                        {SIGNS[cell.verdict]}
                      </button>
                    )}
                  </td>
                );
              })}
            </tr>
          ))}
        </table>
      </div>
      <p class="legend">
        {Object.entries(SIGNS).map(
          ([word, sign]) =>
            grid.cells.some((cell) => cell.verdict === word) && (
              <span key={word}>
                <b data-verdict={word}>{sign}</b>
                {word}
              </span>
            ),
        )}
        <span>Click to pick a field, and again to open it.</span>
        {grid.is_cut && <span>There are more; use the filters.</span>}
      </p>
    </>
  );
}

function Report({ summary, place }: { summary: Summary; place?: Place }): JSX.Element {
  const at = summary.findings.findIndex((finding) => isSame(finding, place));
  const finding = summary.findings[at];
  const text =
    at > 0 && finding
      ? `${finding.verdict}  ${title(finding)}\n  ${finding.lines?.join("\n  ")}`
      : summary.report;
  return (
    <Card name={finding ? `Finding ${at + 1} of ${summary.finding_count}` : "Result"} wide>
      <pre>{text}</pre>
      {finding && (
        <Button
          label="Open this field"
          class="main"
          onClick={() => select(finding, { view: "field" })}
        />
      )}
    </Card>
  );
}

export function Failures({ summary }: { summary: Summary }): JSX.Element | null {
  if (summary.failures.length === 0) return null;
  return (
    <Card name="Failed checks" wide>
      <pre class="failure">{summary.failures.join("\n\n")}</pre>
    </Card>
  );
}

export function Overview({ summary, place }: { summary: Summary; place?: Place }): JSX.Element {
  const { number, stages, fields, bad } = useAddress();
  const grid = useAnswer("grid", { number, stages, fields, bad });
  const growth = useAnswer("growth", place && summary.verdict ? placeKeys(place) : undefined);
  return (
    <>
      {summary.report && <Report summary={summary} place={place} />}
      <Failures summary={summary} />
      {summary.depth_plot && (
        <Card name="Error against depth" wide>
          <Drawing svg={summary.depth_plot} />
        </Card>
      )}
      <Card name={`Stages and fields${number ? ` in call ${number}` : ": the worst of all calls"}`}>
        {!isReport && (
          <div class="controls">
            <label>
              Call
              <input
                type="number"
                min={0}
                max={summary.last_number}
                placeholder="all"
                value={number ?? ""}
                onInput={(event) => go({ number: event.currentTarget.value })}
              />
            </label>
            <Entry label="Stage" value={stages} onInput={(text) => go({ stages: text })} />
            <Entry label="Field" value={fields} onInput={(text) => go({ fields: text })} />
            <label>
              <input
                type="checkbox"
                checked={Boolean(bad)}
                onChange={() => go({ bad: bad ? "" : 1 })}
              />
              Only what is amiss
            </label>
          </div>
        )}
        <Awaited pending={grid}>{(answer) => <Grid grid={answer} place={place} />}</Awaited>
      </Card>
      {place && summary.verdict && (
        <Card name={`Error of ${printable(place.stage)} ${place.side} ${printable(place.field)}`}>
          <Awaited pending={growth}>
            {({ points }) => <GrowthPlot points={points} place={place} />}
          </Awaited>
          <p class="legend">
            <Swatch label="counts as noise" class="noise" />
            <span>The largest error, as a share of the field's scale.</span>
          </p>
          {summary.findings.length > 1 && (
            <ol class="scroll" aria-label="Findings">
              {summary.findings.map((finding) => (
                <li key={title(finding)}>
                  <Verdict word={finding.verdict} />{" "}
                  <Button label={title(finding)} class="link" onClick={() => select(finding)} />
                </li>
              ))}
            </ol>
          )}
        </Card>
      )}
    </>
  );
}
