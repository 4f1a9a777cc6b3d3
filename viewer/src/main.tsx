import "./style.css";
import { type JSX, render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { choose, go, placeIn, useAddress } from "./address";
import type { Answers } from "./answers";
import { FieldView } from "./field";
import { LineageView } from "./lineage";
import { Overview } from "./overview";
import { Alert, Awaited, Choice, printable, Verdict } from "./parts";
import { ProfileView } from "./profile";
import { ask, isReport, Subject, useAnswer } from "./requests";
import { Settings } from "./settings";
import { useSteps } from "./steps";

type State = Answers["state"];
const VIEWS = ["overview", "field", "lineage", "profile", "settings"].slice(0, isReport ? 2 : 5);

/** It keeps asking, since the files may change. */
function useWatchedState(): { state?: State; failure?: string; refresh: () => void } {
  const { reference, run } = useAddress();
  const [latest, setLatest] = useState<{ state?: State; failure?: string }>({});
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    let isCurrent = true;
    const take = (result: typeof latest): void => {
      if (!isCurrent) return;
      setLatest(result);
      const pause = result.state?.activity ? 80 : 1000;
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

function Traces({ state: { reference, run, traces } }: { state: State }): JSX.Element {
  if (!traces) return <span>{printable(`${run} against ${reference}`)}</span>;
  // The end of a path is what tells it from the others.
  const folder = run.slice(0, run.lastIndexOf("/") + 1);
  const short = (path: string): string =>
    (traces.every((each) => each.startsWith(folder)) &&
      path.startsWith(folder) &&
      path.slice(folder.length)) ||
    path;
  return (
    <>
      <Choice
        label="Reference"
        value={reference || "-"}
        options={["-", ...traces]}
        nameOf={(path) => (path === "-" ? "none" : short(path))}
        onChange={(path) => choose({ reference: path })}
      />
      <Choice
        label="Run"
        value={run}
        options={traces}
        nameOf={short}
        onChange={(path) => choose({ run: path })}
      />
    </>
  );
}

function Page({ state, refresh }: { state: State; refresh: () => void }): JSX.Element {
  const address = useAddress();
  const isOpen = state.version !== undefined;
  const pending = useAnswer("summary", isOpen ? { more: address.more_report } : undefined);
  const summary = pending.answer;
  const usual = summary && !summary.first_field && !state.error ? "profile" : "overview";
  const view = VIEWS.find((each) => each === address.view) ?? usual;
  const isAlone = state.reference === "";
  const wantsOrigins =
    summary?.first_field && (isAlone || view === "lineage") && view !== "profile";
  const origins = useAnswer("origins", wantsOrigins ? { more: address.more_origins } : undefined);
  const isSearching = origins.isStale && !origins.answer && !origins.failure;
  const origin = summary?.is_joined ? undefined : origins.answer?.first;
  const first = origin ?? summary?.report?.first ?? summary?.first_field ?? undefined;
  const place = placeIn(address) ?? (isSearching ? undefined : first);
  const step = useSteps(VIEWS, first);
  const isCurrent = !state.is_outdated && !pending.isStale;
  const body = (answer: Answers["summary"]): JSX.Element => {
    if (view === "profile") return <ProfileView summary={answer} hasReference={!isAlone} />;
    if (view === "overview") return <Overview summary={answer} origins={origins} />;
    if (!answer.first_field)
      return <p class="quiet">This trace holds no fields. Record it at level summary or full.</p>;
    if (view === "lineage") return <LineageView summary={answer} {...{ origins, place }} />;
    return place ? <FieldView summary={answer} {...{ place, step }} /> : <p>Loading…</p>;
  };
  return (
    <>
      <header>
        <h1>Stagescope</h1>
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
        </nav>
        <Traces state={state} />
        {summary?.verdict && isCurrent && <Verdict word={summary.verdict} />}
        {state.condition && <b class="doubtful">{state.condition}</b>}
        {state.activity && (
          <label class="quiet">
            {state.is_outdated ? "the files have changed" : state.activity}
            <progress value={state.progress} />
          </label>
        )}
      </header>
      <main>
        {state.error && (view !== "profile" || !isOpen) && <Alert text={state.error} />}
        {view === "settings" && state.settings ? (
          <Settings rules={state.settings} onChange={refresh} />
        ) : (
          (isOpen || state.activity) && (
            <Awaited pending={{ ...pending, isStale: !isCurrent && state.condition !== "running" }}>
              {(answer) => <div class="cards">{body(answer)}</div>}
            </Awaited>
          )
        )}
      </main>
    </>
  );
}

function App(): JSX.Element {
  const { state, failure, refresh } = useWatchedState();
  if (!state)
    return <main>{failure ? <Alert text={failure} /> : <p class="quiet">Loading…</p>}</main>;
  const { reference, run, version } = state;
  return (
    <Subject.Provider value={{ reference: reference || "-", run, version }}>
      <Page key={`${reference}\n${run}`} state={state} refresh={refresh} />
    </Subject.Provider>
  );
}

render(<App />, document.getElementById("app") ?? document.body);
