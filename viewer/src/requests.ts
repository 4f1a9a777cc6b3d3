import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { encode, isSame, type Parameters, placeIn } from "./address";
import type { Answers, Place } from "./answers";

type Route = keyof Answers;
type Embedded = Partial<Answers> & { fields: (Partial<Answers> & { place: Place })[] };

/** A report of `diff --html` carries its answers, and has no server. */
const embedded: Embedded | null = JSON.parse(
  document.getElementById("answers")?.textContent ?? "null",
);
export const isReport = embedded !== null;

/** The traces that requests are about, and their version, which changes when they do. */
export const Subject = createContext<Parameters>({});

function checked<T extends object>(answer: T): T {
  if ("failure" in answer) throw new Error(String(answer.failure));
  return answer;
}

async function fetched<T extends object>(path: string, options?: RequestInit): Promise<T> {
  const response = await fetch(`api/${path}`, options).catch(() => undefined);
  if (!response?.ok)
    throw new Error("The viewer does not answer. Is `stagescope view` still running?");
  return checked(await response.json());
}

export async function ask<R extends Route>(route: R, parameters: Parameters): Promise<Answers[R]> {
  const query = encode(parameters);
  if (embedded === null) return fetched(`${route}?${query}`);
  const place = placeIn(Object.fromEntries(new URLSearchParams(query)));
  const holder: Partial<Answers> | undefined = place
    ? embedded.fields.find((each) => isSame(each.place, place))
    : embedded;
  const answer = holder?.[route];
  if (!answer)
    throw new Error(
      "This report holds only its first findings. `stagescope view` shows every field.",
    );
  return checked(answer);
}

export function send(action: "apply" | "save", draft: object): Promise<object> {
  return fetched(action, { method: "POST", body: JSON.stringify(draft) });
}

export interface Pending<T> {
  answer?: T;
  failure?: string;
  isStale: boolean;
}

/** One request is under way at a time, so a dragged slider never queues up work. */
export function useAnswer<R extends Route>(
  route: R,
  parameters: Parameters | undefined,
): Pending<Answers[R]> {
  const all = { ...useContext(Subject), ...parameters };
  const key = parameters && encode(all);
  const [latest, setLatest] = useState<{ key?: string; answer?: Answers[R]; failure?: string }>({});
  const isBusy = useRef(false);
  useLayoutEffect(() => {
    if (key === undefined || key === latest.key || isBusy.current) return;
    isBusy.current = true;
    void ask(route, all)
      .then(
        (answer) => ({ answer }),
        (error: Error) => ({ failure: error.message }),
      )
      .then((result) => {
        isBusy.current = false;
        setLatest({ key, ...result });
      });
  });
  return key === undefined ? { isStale: false } : { ...latest, isStale: key !== latest.key };
}
