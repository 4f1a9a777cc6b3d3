import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Answers } from "./answers";
import { Alert, Button, Card, Entry } from "./parts";
import { sendSettings } from "./requests";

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

type Props = { settings: NonNullable<Answers["state"]["settings"]>; onChange: () => void };

export function Settings({ settings, onChange }: Props): JSX.Element {
  const [text, setText] = useState(settings.text);
  const [rule, setRule] = useState<Record<string, string>>({});
  const [failure, setFailure] = useState("");
  const send = (changed: string, action: "apply" | "save"): void => {
    setText(changed);
    sendSettings(changed, action)
      .then(
        () => setFailure(""),
        (error: Error) => setFailure(error.message),
      )
      .then(onChange);
  };
  const status =
    text !== settings.text
      ? "Not applied yet."
      : settings.is_saved
        ? `As in ${settings.path}.`
        : "Applied, and not saved.";
  return (
    <>
      <Card name="Add a rule">
        <form
          class="rule"
          onSubmit={(event) => {
            event.preventDefault();
            send(`${text.trimEnd()}\n\n${ruleText(rule)}`.trimStart(), "apply");
            setRule({});
          }}
        >
          {Object.entries(HINTS).map(([key, hint]) => (
            <Entry
              key={key}
              label={LABELS[key] ?? key}
              hint={hint}
              value={rule[key]}
              onInput={(value) => setRule((old) => ({ ...old, [key]: value }))}
            />
          ))}
          <button type="submit" class="main">
            Add and apply
          </button>
        </form>
      </Card>
      <Card name={settings.path}>
        <textarea
          aria-label="Rules"
          spellcheck={false}
          rows={16}
          value={text}
          placeholder="No rules yet. Every rule of a mapping works here."
          onInput={(event) => setText(event.currentTarget.value)}
        />
        {failure && <Alert text={failure} />}
        <div class="controls">
          <Button label="Apply" onClick={() => send(text, "apply")} />
          <Button label="Save" onClick={() => send(text, "save")} />
          <span class="quiet" role="status">
            {status}
          </span>
        </div>
      </Card>
    </>
  );
}
