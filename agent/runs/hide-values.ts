import { parseQuantity } from "../base/units.ts";
import { redactLines } from "../model/log/redact.ts";
import type { RunObject, RunReader } from "../model/run.ts";
import type { Answer } from "./answer.ts";

export const HIDDEN = "[hidden]";
/** Engines keep their parameters, and pods their variables, in lists of these names. */
const LISTS = ["parameters", "params", "env"];
/** A shorter value is too likely to be an ordinary word or number. */
const SHORTEST = 6;
/** Our own sentences, in which others' words are quoted or follow a colon. */
const SENTENCES = ["summary", "fix", "cause", "message"];
const QUOTES = ["details", "detail", "key", "warnings", "log", "errorsAbove", "text"];

/** Passwords travel in parameters, and an engine's messages and step names can repeat them. */
export function hideValues(answer: Answer, objects: RunObject[], reader: RunReader | undefined): Answer {
  const hide = createHider(objects);
  const rewrite = (value: unknown, field: string): unknown => {
    if (Array.isArray(value)) return value.map((each) => rewrite(each, field));
    if (value && typeof value === "object")
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, rewrite(each, key)]));
    if (typeof value !== "string") return value;
    const text = reader?.hideItems?.(value) ?? value;
    if (SENTENCES.includes(field)) return text.replace(/"[^"]*"|: .*/gs, hide);
    return QUOTES.includes(field) ? hide(text) : text;
  };
  return rewrite(answer, "") as Answer;
}

/** Gives the function that takes the values that these objects list out of a text. */
export function createHider(objects: RunObject[]): (text: string) => string {
  const values = new Set<string>();
  for (const object of objects) collectValues(object, false, values);
  // A large run has thousands of values and of texts, so no text is searched for each value.
  const byStart = Map.groupBy(
    [...values].sort((a, b) => b.length - a.length),
    (value) => value.slice(0, SHORTEST),
  );
  return (text: string): string => {
    let shown = "";
    for (let at = 0; at < text.length; ) {
      const value = byStart.get(text.slice(at, at + SHORTEST))?.find((each) => text.startsWith(each, at));
      shown += value ? HIDDEN : text[at];
      at += value?.length ?? 1;
    }
    // A termination message can be the end of a log, and a record outlives its pod by weeks.
    return redactLines([shown]).join("");
  };
}

function collectValues(value: unknown, isListed: boolean, values: Set<string>, isValue: boolean = false): void {
  if (typeof value === "string") {
    // A memory limit is often a parameter, and a cause must be able to give it.
    const isAmount = value.length < 8 && /\D$/.test(value) && parseQuantity(value) !== undefined;
    if (isValue && value.length >= SHORTEST && !isAmount) values.add(value);
  } else if (value && typeof value === "object") {
    for (const [key, each] of Object.entries(value))
      collectValues(
        each,
        isListed || LISTS.includes(key),
        values,
        isValue || (isListed && (key === "value" || key === "default")),
      );
  }
}
