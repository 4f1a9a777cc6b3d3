import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Failure, Rules } from "./answers";
import { Alert, Button, Card, Entry } from "./parts";
import { send } from "./requests";

const HINTS = {
  name: "all, or a pattern",
  stage: "all",
  rtol: "1e-6",
  atol: "0",
  halo: "2, or for each axis: 2,2,0",
  run: "the same",
};
const LABELS: Record<string, string> = {
  name: "Field",
  stage: "Stage",
  halo: "Halo",
  run: "Its name in the run",
};

/** The server's parser judges the values. A JSON string is one of TOML too. */
function ruleText({ name, stage, rtol, atol, halo, run }: Record<string, string>): string {
  const quoted = (text?: string): string | undefined => text && JSON.stringify(text);
  const number = (text?: string): string | undefined =>
    text && Number.isFinite(Number(text)) ? String(Number(text)) : text;
  const rule = {
    [run ? "reference" : "name"]: quoted(name || "*"),
    run: quoted(run),
    stage: quoted(stage),
    rtol: number(rtol),
    atol: number(atol),
    halo: halo?.includes(",") ? `[${halo}]` : halo,
  };
  const lines = Object.entries(rule).flatMap(([key, value]) =>
    value ? [`${key} = ${value}\n`] : [],
  );
  return `[[field]]\n${lines.join("")}`;
}

/** State that outlasts a change of screen and a reload, in this tab. */
function useKept<T>(key: string): [T | null, (value: T | null) => void] {
  const [value, setValue] = useState<T | null>(() =>
    JSON.parse(sessionStorage.getItem(key) ?? "null"),
  );
  const keep = (next: T | null): void => {
    sessionStorage.setItem(key, JSON.stringify(next));
    setValue(next);
  };
  return [value, keep];
}

/** The text may replace a file that holds one of `seen`, and nothing else. */
type Draft = { text: string; seen: string[] };

function Editor({ rules, onChange }: { rules: Rules; onChange: () => void }): JSX.Element {
  const [kept, keep] = useKept<Draft>(`draft of ${rules.path}`);
  const [rule, setRule] = useKept<Record<string, string>>("rule");
  const [failure, setFailure] = useState("");
  const draft = kept ?? { text: rules.text, seen: [rules.file, rules.text] };
  // Once the file has the text, there is nothing more to lose.
  useLayoutEffect(() => {
    if (kept?.text === rules.file) keep(null);
  });
  const submit = (action: "apply" | "save", text = draft.text): void => {
    keep({ ...draft, text });
    send(action, { ...draft, text })
      .then(
        () => setFailure(""),
        (error: Error) => setFailure(error.message),
      )
      .then(onChange);
  };
  const hasConflict = ![...draft.seen, draft.text].includes(rules.file);
  return (
    <div class="cards">
      <Card name={rules.path}>
        <textarea
          aria-label="Rules"
          spellcheck={false}
          rows={16}
          value={draft.text}
          placeholder="No rules yet. Every rule of a mapping works here."
          onInput={(event) => keep({ ...draft, text: event.currentTarget.value })}
        />
        {failure && !hasConflict && <Alert text={failure} />}
        <div class="controls">
          <Button label="Apply" disabled={hasConflict} onClick={() => submit("apply")} />
          <Button label="Save" disabled={hasConflict} onClick={() => submit("save")} />
          <span class="quiet" role="status">
            {draft.text === rules.text ? rules.status : "Not applied yet."}
          </span>
        </div>
      </Card>
      {hasConflict ? (
        <Card name="The file has changed">
          <Alert text="Something else changed it after you began. It now holds these rules, and they apply. Copy what you need into your text." />
          <pre class="scroll tall">{rules.file}</pre>
          <div class="controls">
            <Button
              label="Go on with my text"
              onClick={() => keep({ ...draft, seen: [rules.file] })}
            />
            <Button label="Drop my text" onClick={() => keep(null)} />
          </div>
        </Card>
      ) : (
        <Card name="Add a rule">
          <form
            class="rule"
            onSubmit={(event) => {
              event.preventDefault();
              const gap = draft.text === "" ? "" : draft.text.endsWith("\n") ? "\n" : "\n\n";
              submit("apply", draft.text + gap + ruleText(rule ?? {}));
              setRule(null);
            }}
          >
            {Object.entries(HINTS).map(([key, hint]) => (
              <Entry
                key={key}
                label={LABELS[key] ?? key}
                hint={hint}
                value={rule?.[key]}
                onInput={(value) => setRule({ ...rule, [key]: value })}
              />
            ))}
            <button type="submit" class="main">
              Add and apply
            </button>
          </form>
        </Card>
      )}
    </div>
  );
}

export function Settings({
  rules,
  onChange,
}: {
  rules: Rules | Failure;
  onChange: () => void;
}): JSX.Element {
  return "failure" in rules ? <Alert text={rules.failure} /> : <Editor {...{ rules, onChange }} />;
}
