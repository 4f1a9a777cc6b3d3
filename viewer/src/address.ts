// The address holds the view, so that a link reopens it.
import { useLayoutEffect, useState } from "preact/hooks";
import type { Place } from "./answers";

export type Parameters = Record<string, string | number | undefined>;
export type Address = Record<string, string | undefined>;

export function encode(parameters: Parameters): string {
  const given = Object.entries(parameters).filter(
    ([, value]) => value !== undefined && value !== "",
  );
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

const parse = (text: string): Address => Object.fromEntries(new URLSearchParams(text));
let current = parse(location.hash.slice(1));
const listeners = new Set<(address: Address) => void>();

function announce(text: string): void {
  current = parse(text);
  for (const listener of listeners) listener(current);
}
addEventListener("hashchange", () => announce(location.hash.slice(1)));

/** Only a change of view is a step for the back button. */
export function go(changes: Parameters): void {
  const text = encode({ ...current, ...changes });
  const isStep = "view" in changes && changes.view !== current.view;
  // A report inside a notebook's frame has no address to keep.
  if (location.protocol !== "about:")
    history[isStep ? "pushState" : "replaceState"](null, "", `#${text}`);
  announce(text);
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useLayoutEffect(() => {
    listeners.add(setAddress);
    setAddress(current);
    return () => listeners.delete(setAddress);
  }, []);
  return address;
}

export function placeKeys({ stage, call, rank, side, field }: Place): Place & Parameters {
  return { stage, call, rank, side, field };
}

export function placeIn({ stage, call, rank, side, field }: Address): Place | undefined {
  if (stage === undefined || field === undefined) return undefined;
  return { stage, call: Number(call ?? 0), rank: Number(rank ?? 0), side: side ?? "output", field };
}

export function isSame(a: Place | undefined, b: Place | undefined): boolean {
  return a !== undefined && b !== undefined && encode(placeKeys(a)) === encode(placeKeys(b));
}

export function select(place: Place, more: Parameters = {}): void {
  go({ ...placeKeys(place), index: "", zoom: "", axes: "", find: "", ...more });
}
