// The small pieces that every view is made of.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { go, useAddress } from "./address";
import type { Real } from "./answers";
import { isReport, type Pending } from "./requests";

/** Control characters become visible, and none can reorder the text around a name. */
export function printable(name: string): string {
  return name.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

export function brief(value: Real): string {
  if (typeof value === "string" || value === 0) return String(value);
  const size = Math.abs(value);
  return size < 1e-3 || size >= 1e6
    ? value.toExponential(1)
    : String(Number(value.toPrecision(size < 1000 ? 3 : 6)));
}

/** So that no verdict is told by its colour alone. */
export const SIGNS: Record<string, string> = {
  identical: "=",
  equivalent: "≈",
  unjudged: "?",
  inherited: "↳",
  suspect: "!",
  wrong: "✕",
  "not compared": "·",
  recorded: "•",
  "non-finite": "NaN",
};

export function Verdict({ word }: { word: string }): JSX.Element {
  return (
    <span class="verdict" data-verdict={word}>
      {word}
    </span>
  );
}

export function Card(props: {
  name: string;
  wide?: boolean;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class={props.wide ? "card wide" : "card"} aria-label={props.name}>
      <h2>{props.name}</h2>
      {props.children}
    </section>
  );
}

export function Button({
  label,
  ...rest
}: {
  label: string;
  class?: string;
  disabled?: boolean;
  onClick: () => void;
}): JSX.Element {
  return (
    <button type="button" {...rest}>
      {label}
    </button>
  );
}

/** An entry of a legend. */
export function Swatch(props: { label: string; class?: string; colour?: string }): JSX.Element {
  return (
    <span>
      <i class={props.class} style={{ background: props.colour }} />
      {props.label}
    </span>
  );
}

/** The box that the pointer has drawn, by its ends in percent. */
export function Drag({ down, across }: { down: number[]; across: number[] }): JSX.Element {
  const gaps = [Math.min(...down), 100 - Math.max(...across), 100 - Math.max(...down)];
  return <div class="drag" style={{ inset: `${gaps.join("% ")}% ${Math.min(...across)}%` }} />;
}

export function Alert({ text }: { text: string }): JSX.Element {
  return (
    <p class="failure" role="alert">
      {text}
    </p>
  );
}

export function Awaited<T>(props: {
  pending: Pending<T>;
  children: (answer: T) => ComponentChildren;
}): JSX.Element {
  const { answer, failure, isStale } = props.pending;
  if (failure !== undefined) return <Alert text={failure} />;
  if (answer === undefined)
    return (
      <p class="quiet" aria-busy="true">
        Loading…
      </p>
    );
  return <div aria-busy={isStale}>{props.children(answer)}</div>;
}

/** Opens a list that is cut. With `count`, it also says what is left out. */
export function More({
  name,
  count,
  noun,
}: {
  name: string;
  count?: number;
  noun?: string;
}): JSX.Element | null {
  const key = `more_${name}`;
  const times = Number(useAddress()[key] ?? 0);
  if (count === 0) return null;
  return (
    <span class="more">
      {count !== undefined && `${count.toLocaleString("en")} more ${noun} are left out. `}
      {isReport ? (
        "`stagescope view` shows them."
      ) : (
        <Button label="Show more" onClick={() => go({ [key]: times + 1 })} />
      )}
    </span>
  );
}

/** A switch in the address. */
export function Tick({ name, label }: { name: string; label: string }): JSX.Element {
  const isOn = Boolean(useAddress()[name]);
  return (
    <label>
      <input type="checkbox" checked={isOn} onChange={() => go({ [name]: isOn ? "" : 1 })} />
      {label}
    </label>
  );
}

export function RankChoice({ ranks }: { ranks: number[] }): JSX.Element | null {
  const { only = "" } = useAddress();
  if (ranks.length < 2) return null;
  return (
    <Choice
      label="Rank"
      value={only}
      options={["", ...ranks.map(String)]}
      nameOf={(rank) => rank || "all"}
      onChange={(rank) => go({ only: rank })}
    />
  );
}

export function Command({
  text,
  children,
}: {
  text: string;
  children?: ComponentChildren;
}): JSX.Element {
  const [copied, setCopied] = useState("");
  return (
    <div class="command">
      {children}
      <code>{text}</code>
      {navigator.clipboard && (
        <button
          type="button"
          onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}
        >
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}

export function Choice(props: {
  label: string;
  value: string;
  options: string[];
  nameOf?: (value: string) => string;
  onChange: (value: string) => void;
}): JSX.Element {
  return (
    <label>
      {props.label}
      <select
        aria-label={props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.currentTarget.value)}
      >
        {[...new Set([...props.options, props.value])].map((value) => (
          <option key={value} value={value}>
            {printable(props.nameOf?.(value) ?? value)}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Entry(props: {
  label: string;
  value?: string;
  hint?: string;
  onInput: (value: string) => void;
}): JSX.Element {
  return (
    <label>
      {props.label}
      <input
        value={props.value ?? ""}
        placeholder={props.hint}
        onInput={(event) => props.onInput(event.currentTarget.value)}
      />
    </label>
  );
}
