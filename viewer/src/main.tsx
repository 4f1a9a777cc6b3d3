import "./style.css";
import { type JSX, render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { go, isSame, placeIn, placeKeys, select, useAddress } from "./address";
import type { Answers, Place } from "./answers";
import { FieldView } from "./field";
import { LineageView } from "./lineage";
import { Failures, Overview } from "./overview";
import { Alert, Awaited, Choice, printable, Verdict } from "./parts";
import { ProfileView } from "./profile";
import { ask, isReport, Subject, useAnswer } from "./requests";
import { Settings } from "./settings";

type State = Answers["state"];
type Summary = Answers["summary"];
const VIEWS = ["overview", "field", "lineage", "profile", "settings"].slice(0, isReport ? 2 : 5);

function isBusy(state: State | undefined): boolean {
  return state?.status === "opening" || state?.status === "comparing";
}

/** It keeps asking, since the traces may grow. */
function useWatchedState(): { state?: State; failure?: string; refresh: () => void } {
  const { reference, run } = useAddress();
  const [latest, setLatest] = useState<{ state?: State; failure?: string }>({});
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    let isCurrent = true;
    const take = (result: typeof latest): void => {
      if (!isCurrent) return;
      setLatest(result);
      const pause = isBusy(result.state) ? 80 : 1000;
      if (!isReport) setTimeout(() => isCurrent && setRound(round + 1), pause);
    };
    ask("state", { reference, run }).then(
      (state) => take({ state }),
      (error: Error) => take({ failure: error.message }),
    );
    return () => {
      isCurrent = false;
    };
  }, [reference, run, round]);
  return { ...latest, refresh: () => setRound((old) => old + 1) };
}

function useKeys(summary: Summary | undefined, place: Place | undefined): (step: number) => void {
  const findings = summary?.findings ?? [];
  const stepFinding = (step: number): void => {
    const at = findings.findIndex((finding) => isSame(finding, place));
    const next = findings.at(at < 0 ? 0 : (at + step) % findings.length);
    if (next) select(next);
  };
  // Before the page is painted, so that a key acts on what is shown.
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const isTyping = (event.target as Element).matches(
        "textarea, select, input:not([type=range], [type=checkbox])",
      );
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const view = VIEWS[Number(event.key) - 1];
      if (view) go({ view });
      if (event.key === "n" || event.key === "p") stepFinding(event.key === "n" ? 1 : -1);
      if (place && (event.key === "[" || event.key === "]"))
        go({ ...place, call: Math.max(place.call + (event.key === "]" ? 1 : -1), 0) });
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
  return stepFinding;
}

function Traces({ state }: { state: State }): JSX.Element {
  if (!state.traces)
    return (
      <span>
        {printable(state.run)} against {printable(state.reference)}
      </span>
    );
  return (
    <>
      <Choice
        label="Reference"
        value={state.reference || "-"}
        options={["-", ...state.traces]}
        nameOf={(path) => (path === "-" ? "none" : path)}
        onChange={(reference) => go({ reference })}
      />
      <Choice
        label="Run"
        value={state.run}
        options={state.traces}
        onChange={(run) => go({ run, stage: "", field: "" })}
      />
    </>
  );
}

function Page({ state, refresh }: { state: State; refresh: () => void }): JSX.Element {
  const address = useAddress();
  const view = VIEWS.find((each) => each === address.view) ?? "overview";
  const pending = useAnswer("summary", state.version === null ? undefined : {});
  const summary = state.version === null ? undefined : pending.answer;
  const first = summary?.findings[0] ?? summary?.first;
  const place = placeIn(address) ?? (first ? placeKeys(first) : undefined);
  const stepFinding = useKeys(summary, place);
  const body = (answer: Summary): JSX.Element => {
    if (view === "overview") return <Overview summary={answer} place={place} />;
    if (view === "profile")
      return (
        <>
          <Failures summary={answer} />
          <ProfileView hasReference={state.reference !== ""} />
        </>
      );
    if (view === "settings" && state.settings)
      return <Settings settings={state.settings} onChange={refresh} />;
    if (!place)
      return <p class="quiet">This trace holds no fields. Record it at level summary or full.</p>;
    return view === "field" ? <FieldView place={place} /> : <LineageView place={place} />;
  };
  return (
    <>
      <header>
        <h1>Stagescope</h1>
        <Traces state={state} />
        {summary?.verdict && <Verdict word={summary.verdict} />}
        {isBusy(state) && (
          <label class="quiet">
            {state.status}
            <progress value={state.progress} />
          </label>
        )}
        {summary && !summary.whole && <span class="quiet">still growing, or cut short</span>}
      </header>
      <nav>
        {VIEWS.map((each, i) => (
          <button
            key={each}
            type="button"
            title={`Key: ${i + 1}`}
            aria-current={each === view}
            onClick={() => go({ view: each })}
          >
            {each}
          </button>
        ))}
        <span />
        {summary && summary.findings.length > 0 && (
          <>
            <button type="button" onClick={() => stepFinding(-1)}>
              Previous finding <kbd>p</kbd>
            </button>
            <button type="button" onClick={() => stepFinding(1)}>
              Next finding <kbd>n</kbd>
            </button>
          </>
        )}
      </nav>
      <main>
        {state.error && <Alert text={state.error} />}
        {(state.version !== null || isBusy(state)) && (
          <Awaited pending={pending}>{(answer) => <div class="cards">{body(answer)}</div>}</Awaited>
        )}
      </main>
    </>
  );
}

function App(): JSX.Element {
  const { state, failure, refresh } = useWatchedState();
  if (!state)
    return (
      <main>
        <p class={failure ? "failure" : "quiet"} role={failure ? "alert" : "status"}>
          {failure ?? "Loading…"}
        </p>
      </main>
    );
  return (
    <Subject.Provider
      value={{ reference: state.reference || "-", run: state.run, version: state.version ?? "" }}
    >
      <Page state={state} refresh={refresh} />
    </Subject.Provider>
  );
}

render(<App />, document.getElementById("app") ?? document.body);
