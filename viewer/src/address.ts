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

let lastAdjusted = "";

function announce(text: string): void {
  current = parse(text);
  for (const listener of listeners) listener(current);
}
addEventListener("hashchange", () => {
  lastAdjusted = "";
  announce(location.hash.slice(1));
});

function change(changes: Parameters, adjusted: string): void {
  const text = encode({ ...current, ...changes });
  if (text === encode(current)) return;
  const goesOn = adjusted !== "" && adjusted === lastAdjusted;
  lastAdjusted = adjusted;
  // A report inside a notebook's frame has no address to keep.
  if (location.protocol !== "about:")
    history[goesOn ? "replaceState" : "pushState"](null, "", `#${text}`);
  announce(text);
}

/** One step for the back button. */
export const go = (changes: Parameters): void => change(changes, "");
/** For typing and dragging, a run of which is one step. */
export const adjust = (changes: Parameters): void => change(changes, Object.keys(changes).join());
export const currentAddress = (): Address => current;

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useLayoutEffect(() => {
    listeners.add(setAddress);
    setAddress(current);
    return () => listeners.delete(setAddress);
  }, []);
  return address;
}

/** It clears the keys that a place lacks. */
export function placeKeys(place?: Place): Parameters {
  const { stage, call, rank, side, field, process, repeat } = place ?? {};
  return { stage, call, rank, side, field, process, repeat };
}

export function placeIn(address: Address): Place | undefined {
  const { stage, call = 0, rank = 0, side = "output", field, process, repeat } = address;
  if (stage === undefined || field === undefined) return undefined;
  const numbers = { call: Number(call), rank: Number(rank), repeat: Number(repeat) || undefined };
  return { stage, side, field, process, ...numbers };
}

export function isSame(a: Place | undefined, b: Place | undefined): boolean {
  return a !== undefined && b !== undefined && encode(placeKeys(a)) === encode(placeKeys(b));
}

export function select(place: Place, more: Parameters = {}): void {
  go({ view: "field", ...placeKeys(place), index: "", zoom: "", axes: "", find: "", ...more });
}

/** Places, zooms and ranges mean nothing in other traces. */
export function choose(traces: Parameters): void {
  const { view, reference, run } = current;
  const cleared = Object.fromEntries(Object.keys(current).map((key) => [key, ""]));
  go({ ...cleared, view, reference, run, ...traces });
}
