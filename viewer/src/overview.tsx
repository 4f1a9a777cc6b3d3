import type { JSX } from "preact";
import { adjust, go, placeKeys, select, useAddress } from "./address";
import type { Answers, Place, Report } from "./answers";
import { Awaited, Button, Card, Entry, More, printable, RankChoice, SIGNS, Tick } from "./parts";
import { Depth, Growth } from "./plots";
import { ReportView } from "./report";
import { isReport, type Pending, useAnswer } from "./requests";
import { Glimpse } from "./slice";
import { Sources } from "./source";

type Summary = Answers["summary"];

function Grid({ rows, left_out }: Answers["grid"]): JSX.Element {
  if (rows.length === 0)
    return (
      <p class="quiet">
        There are no fields here. Clear the filters, or record at level summary or full.
      </p>
    );
  const verdicts = new Set(rows.flatMap((row) => row.fields.map((field) => field.verdict)));
  return (
    <>
      <p class="legend">
        {[...verdicts].map((word) => (
          <span key={word}>
            <b data-verdict={word}>{SIGNS[word]}</b>
            {word}
          </span>
        ))}
      </p>
      <table class="grid">
        <tr>
          <th>stage</th>
          <th>inputs</th>
          <th>outputs</th>
        </tr>
        {rows.map(({ stage, fields }) => (
          <tr key={stage}>
            <td>{printable(stage).replaceAll("/", "/\u200b")}</td>
            {["input", "output"].map((side) => (
              <td key={side}>
                {fields.map(
                  ({ place, title, verdict }) =>
                    place.side === side && (
                      <button
                        key={title}
                        type="button"
                        data-verdict={verdict}
                        aria-label={`${title}: ${verdict}`}
                        title={`${title}: ${verdict}`}
                        onClick={() => select(place)}
                      >
                        {SIGNS[verdict]} {printable(place.field)}
                      </button>
                    ),
                )}
              </td>
            ))}
          </tr>
        ))}
      </table>
      <More name="grid" count={left_out} noun="fields" />
    </>
  );
}

function Fields({ ranks }: { ranks: number[] }): JSX.Element {
  const { number, stages, fields, bad, only, more_grid: more } = useAddress();
  const grid = useAnswer("grid", { number, stages, fields, bad, only, more });
  return (
    <Card
      name={`Stages and fields${number ? ` in call ${number}` : ": the worst of all calls"}`}
      wide
    >
      {!isReport && (
        <div class="controls">
          <Entry
            label="Call"
            hint="all"
            value={number}
            onInput={(text) => adjust({ number: text })}
          />
          <Entry label="Stage" value={stages} onInput={(text) => adjust({ stages: text })} />
          <Entry label="Field" value={fields} onInput={(text) => adjust({ fields: text })} />
          <RankChoice ranks={ranks} />
          <Tick name="bad" label="Only what is amiss" />
        </div>
      )}
      <Awaited pending={grid}>{(answer) => <Grid {...answer} />}</Awaited>
    </Card>
  );
}

function Verdict({ report, name }: { report: Report; name: string }): JSX.Element {
  // A field that only a later part of the report names is not what the answer is about.
  const isNamed = report.blocks.some(
    ({ part, text }) => part === "answer" && text.some((span) => span.place),
  );
  const place: Place | null = isNamed ? report.first : null;
  const field = useAnswer("field", place ? placeKeys(place) : undefined).answer;
  const hasRest = report.blocks.some((block) => block.part === "rest");
  return (
    <>
      <section class="card wide answer" aria-label="Answer">
        <div>
          <ReportView {...{ report, name }} parts={["answer"]} />
          <ReportView {...{ report, name }} parts={["coverage"]} />
          {place && <Button label="Open this field" class="main" onClick={() => select(place)} />}
        </div>
        {place && <Glimpse place={place} />}
      </section>
      {field && field.verdict !== "equivalent" && <Sources sources={field.sources} />}
      {hasRest && (
        <Card name="The rest of the report" wide>
          <ReportView {...{ report, name }} parts={["rest"]} />
        </Card>
      )}
      {place && field?.sides.reference && <Growth place={place} />}
    </>
  );
}

export function Failures({ summary }: { summary: Summary }): JSX.Element | null {
  if (summary.failures.blocks.length === 0) return null;
  return (
    <Card name="Failed checks" wide>
      <div class="failure">
        <ReportView report={summary.failures} name="report" />
      </div>
    </Card>
  );
}

function About(): JSX.Element {
  const { about } = useAddress();
  const pending = useAnswer("about", about ? {} : undefined);
  return (
    <Card name="How the traces were recorded" wide>
      {about ? (
        <Awaited pending={pending}>{({ texts }) => <pre>{texts.join("\n")}</pre>}</Awaited>
      ) : (
        <Button label="Show" onClick={() => go({ about: 1 })} />
      )}
    </Card>
  );
}

export function Overview({
  summary,
  origins,
}: {
  summary: Summary;
  origins: Pending<Report>;
}): JSX.Element {
  return (
    <>
      <Failures summary={summary} />
      {summary.report && <Verdict report={summary.report} name="report" />}
      {origins.answer && <Verdict report={origins.answer} name="origins" />}
      {origins.failure && <p class="quiet wide">{origins.failure}</p>}
      {summary.report && <Depth isWanted={summary.is_isolated === true} />}
      <Fields ranks={summary.ranks} />
      {!isReport && <About />}
    </>
  );
}
