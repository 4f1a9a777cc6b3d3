import type { JSX } from "preact";
import { go, placeKeys, useAddress } from "./address";
import type { Answers, Place } from "./answers";
import { Awaited, Button, Card, Command, Entry, Swatch, title, Verdict } from "./parts";
import { Histogram, LinePlot } from "./plots";
import { isReport, useAnswer } from "./requests";
import { axisName, SliceView } from "./slice";

function Sides({ sides }: Answers["field"]): JSX.Element {
  const keys = Object.keys({ ...sides.reference, ...sides.run }).filter(
    (key) => sides.run[key] || sides.reference?.[key],
  );
  return (
    <table>
      <tr>
        <td />
        {sides.reference && <th>reference</th>}
        <th>run</th>
      </tr>
      {keys.map((key) => (
        <tr key={key}>
          <th>{key}</th>
          {sides.reference && <td>{sides.reference[key]}</td>}
          <td>{sides.run[key]}</td>
        </tr>
      ))}
    </table>
  );
}

function Link(props: { label: string; onClick: () => void }): JSX.Element {
  return <Button class="link" disabled={isReport} {...props} />;
}

function BadCells(props: Answers["cells"] & { verdict?: string }): JSX.Element {
  const { cells, bad, matching, verdict } = props;
  const { sort = "error" } = useAddress();
  if (bad === 0) {
    const passes = verdict === "identical" || verdict === "equivalent";
    const text = passes
      ? "No cell is bad."
      : "No cell can be singled out, which is no pass. The overview says why.";
    return <p class="quiet">{text}</p>;
  }
  return (
    <>
      <p class="quiet">
        {matching.toLocaleString("en")} of {bad.toLocaleString("en")} bad cells
        {matching > cells.length && `; the first ${cells.length} are listed`}
      </p>
      <div class="scroll">
        <table class="numbers">
          <tr>
            {["index", "reference", "run", "error"].map((key) => (
              <th key={key}>
                <Link
                  label={key + (sort === key ? " ↓" : sort === `+${key}` ? " ↑" : "")}
                  onClick={() => go({ sort: sort === key ? `+${key}` : key })}
                />
              </th>
            ))}
          </tr>
          {cells.map(({ index, reference, run, error }) => (
            <tr key={index.join()}>
              <td>
                <Link label={`[${index}]`} onClick={() => go({ index: index.join(",") })} />
              </td>
              <td>{reference}</td>
              <td>{run}</td>
              <td>{error}</td>
            </tr>
          ))}
        </table>
      </div>
    </>
  );
}

export function FieldView({ place }: { place: Place }): JSX.Element {
  const { index, axes, zoom, values, errors, sort, find } = useAddress();
  const field = useAnswer("field", placeKeys(place));
  const slice = useAnswer("slice", { ...placeKeys(place), index, axes, zoom, values, errors });
  // It reads the whole field, so the picture goes first.
  const cells = useAnswer(
    "cells",
    slice.answer?.is_paired
      ? { ...placeKeys(place), sort, find: find?.replace(/[[\]:*]/g, "") }
      : undefined,
  );
  const shown = slice.answer;
  return (
    <>
      <section class="card wide">
        <Awaited pending={field}>
          {(answer) => (
            <>
              <h2>
                <Verdict word={answer.verdict} /> {title(answer)}
              </h2>
              {answer.lines && <p class="quiet">{answer.lines.slice(0, 1)}</p>}
            </>
          )}
        </Awaited>
        {!field.failure && (
          <Awaited pending={slice}>
            {(answer) => (
              <SliceView slice={answer} place={place} layers={cells.answer?.layers ?? []} />
            )}
          </Awaited>
        )}
      </section>
      {shown?.is_paired && (
        <Card name="Bad cells">
          {!isReport && (
            <Entry
              label="Find an index"
              hint="5,,2"
              value={find}
              onInput={(text) => go({ find: text })}
            />
          )}
          <Awaited pending={cells}>
            {(answer) => <BadCells {...answer} verdict={field.answer?.verdict} />}
          </Awaited>
        </Card>
      )}
      {shown?.line && (
        <Card name="Line through the cell">
          <LinePlot slice={shown} across={axisName(shown, shown.axes.at(-1) ?? 0)} />
          <p class="legend">
            {shown.is_paired && <Swatch label="reference" class="reference" />}
            <Swatch label="run" class="run" />
          </p>
        </Card>
      )}
      {shown?.is_paired && cells.answer && (
        <Card name="Cells by their error">
          {cells.answer.decades.length > 0 ? (
            <Histogram decades={cells.answer.decades} />
          ) : (
            <p class="quiet">No finite cells differ.</p>
          )}
        </Card>
      )}
      {field.answer && (
        <Card name="Details">
          <Sides {...field.answer} />
          {[field.answer.shell, field.answer.debug].map(
            (text) => text && <Command key={text} text={text} />,
          )}
        </Card>
      )}
    </>
  );
}
