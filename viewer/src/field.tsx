import type { JSX } from "preact";
import { adjust, go, placeKeys, select, useAddress } from "./address";
import type { Answers, Place, Step } from "./answers";
import { Awaited, Button, Card, Choice, Command, Entry, More, Swatch, Verdict } from "./parts";
import { ErrorLine, Growth, Histogram, LinePlot } from "./plots";
import { ReportView } from "./report";
import { isReport, useAnswer } from "./requests";
import { axisName, SliceView, Texts } from "./slice";
import { Sources } from "./source";

const STEPS: [Step, string][] = [
  ["previous_call", "Previous call ["],
  ["next_call", "Next call ]"],
  ["previous_finding", "Previous finding p"],
  ["next_finding", "Next finding n"],
];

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

function BadCells({ cells, words, left_out }: Answers["cells"]): JSX.Element {
  const { sort = "error" } = useAddress();
  if (cells.length === 0) return <p class="quiet">{words}</p>;
  return (
    <>
      <p class="quiet">{words}</p>
      <div class="scroll">
        <table class="figures">
          <tr>
            {["index", "reference", "run", "error"].map((key) => (
              <th key={key}>
                <Link
                  label={key + (sort === key ? " ↓" : sort === `+${key}` ? " ↑" : "")}
                  onClick={() => go({ sort: sort === key ? `+${key}` : key })}
                />
              </th>
            ))}
            {cells.some((cell) => cell.noise) && <th>noise</th>}
          </tr>
          {cells.map(({ index, reference, run, error, noise }) => (
            <tr key={index.join()}>
              <td>
                <Link label={`[${index}]`} onClick={() => go({ index: index.join(",") })} />
              </td>
              <td>{reference}</td>
              <td>{run}</td>
              <td>{error}</td>
              {noise && <td>{noise}</td>}
            </tr>
          ))}
        </table>
      </div>
      <More name="cells" count={left_out} noun="cells" />
    </>
  );
}

type Props = { summary: Answers["summary"]; place: Place; step: (step: Step) => void };

function Stepper({
  summary,
  place,
  step,
  field,
}: Props & { field?: Answers["field"] }): JSX.Element {
  const piece = field?.piece;
  return (
    <div class="controls wide">
      {summary.ranks.length > 1 && !isReport && (
        <Choice
          label="Rank"
          value={String(place.rank)}
          options={summary.ranks.map(String)}
          onChange={(rank) => go({ ...placeKeys(place), rank, process: "" })}
        />
      )}
      {piece && !isReport && (
        <Button
          label={`Open the piece of rank ${piece.place.rank}`}
          onClick={() => select(piece.place, { reference: "-", index: piece.index.join() })}
        />
      )}
      {STEPS.map(
        ([name, label]) =>
          field?.around[name] !== undefined && (
            <Button
              key={name}
              label={label}
              disabled={!field.around[name]}
              onClick={() => step(name)}
            />
          ),
      )}
      <span class="quiet">{field?.position}</span>
    </div>
  );
}

export function FieldView(props: Props): JSX.Element {
  const { index, axes, zoom, values, errors, sort, find, more_cells: more } = useAddress();
  const place = placeKeys(props.place);
  const field = useAnswer("field", place);
  const slice = useAnswer("slice", { ...place, index, axes, zoom, values, errors });
  const shown = slice.answer && "shape" in slice.answer ? slice.answer : undefined;
  // It reads the whole field, so the picture goes first.
  const cells = useAnswer(
    "cells",
    shown?.is_paired ? { ...place, sort, more, find: find?.replace(/[[\]:*]/g, "") } : undefined,
  );
  return (
    <>
      <Stepper {...props} field={field.answer} />
      <section class="card wide" aria-label="Field">
        <Awaited pending={field}>
          {({ verdict, title, told }) => (
            <>
              <h2>
                <Verdict word={verdict} /> {title}
              </h2>
              <ReportView report={told} />
            </>
          )}
        </Awaited>
        {!field.failure && (
          <Awaited pending={slice}>
            {(answer) =>
              "texts" in answer ? (
                <Texts {...answer} />
              ) : (
                <SliceView slice={answer} place={props.place} layers={cells.answer?.layers ?? []} />
              )
            }
          </Awaited>
        )}
      </section>
      {field.answer && <Sources sources={field.answer.sources} />}
      {field.answer?.sides.reference && <Growth place={props.place} />}
      {shown?.is_paired && (
        <Card name="Bad cells">
          {!isReport && (
            <Entry
              label="Find an index"
              hint="5,,2"
              value={find}
              onInput={(text) => adjust({ find: text })}
            />
          )}
          <Awaited pending={cells}>{(answer) => <BadCells {...answer} />}</Awaited>
        </Card>
      )}
      {shown?.line && (
        <Card name="Line through the cell">
          <LinePlot slice={shown} across={axisName(shown, shown.axes.at(-1) ?? 0)} />
          <p class="legend">
            {shown.is_paired && <Swatch label="reference" class="reference" />}
            <Swatch label="run" class="run" />
          </p>
          <ErrorLine slice={shown} across={axisName(shown, shown.axes.at(-1) ?? 0)} />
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
          {field.answer.commands.map((text) => (
            <Command key={text} text={text} />
          ))}
        </Card>
      )}
    </>
  );
}
