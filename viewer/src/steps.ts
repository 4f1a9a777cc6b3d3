// Steps from one field to the next, by key or by button.
import { useContext, useLayoutEffect } from "preact/hooks";
import { currentAddress, go, placeIn, placeKeys, select } from "./address";
import type { Place, Step } from "./answers";
import { ask, Subject } from "./requests";

const KEYS: Record<string, Step> = {
  n: "next_finding",
  p: "previous_finding",
  "]": "next_call",
  "[": "previous_call",
};

// Each step starts where the one before has ended, however quickly the keys come.
let steps = Promise.resolve();

/** `first` is the place that is shown while the address names none. */
export function useSteps(views: string[], first?: Place): (step: Step) => void {
  const subject = useContext(Subject);
  const take = async (step: Step): Promise<void> => {
    const { view } = currentAddress();
    const from = placeIn(currentAddress()) ?? first;
    const to = from && (await ask("field", { ...subject, ...placeKeys(from) })).around[step];
    const shown = view === "lineage" ? view : "field";
    if (to && step.endsWith("call")) go({ view: shown, ...placeKeys(to) });
    else if (to) select(to, { view: shown });
  };
  const queue = (step: Step): void => {
    // The page already says why a field cannot be had.
    steps = steps.then(() => take(step)).catch(() => {});
  };
  // Before the page is painted, so that a key acts on what is shown.
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const isTyping = (event.target as Element).matches(
        "textarea, select, input:not([type=range], [type=checkbox])",
      );
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const [view, step] = [views[Number(event.key) - 1], KEYS[event.key]];
      if (view) go({ view });
      if (step) queue(step);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
  return queue;
}
