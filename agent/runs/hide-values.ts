import { orUndefined } from "../base/errors.ts";
import { parseQuantity } from "../base/units.ts";
import { redactLines } from "../model/log/redact.ts";
import type { RunObject, RunReader } from "../model/run.ts";
import type { Answer } from "./answer.ts";
import { HEAP_OPTION } from "./read-setup.ts";

export const HIDDEN = "[hidden]";
/** Engines keep their parameters, and pods their variables, in lists of these names. */
const LISTS = ["parameters", "params", "env"];
/** A value of this length is hidden inside a word too. A shorter one is often there by chance. */
const LONG = 6;
/** A value that is shorter, or one of these, can be guessed from the gap that it would leave. */
const SHORTEST = 3;
const NO_SECRETS = /^(?:true|false|init)$/i;
const PLAIN_WORD = /^[A-Z]?[a-z]+$/;
const INSIDE_WORD = /^[\p{L}\p{N}]{2}$/u;
/** Our own sentences, in which others' words are quoted, follow a colon, or are among the facts in the cause's key. */
const SENTENCES = ["summary", "fix", "cause", "message"];
const QUOTES = ["details", "detail", "log", "errorsAbove", "text"];
/** Most details are another program's words. */
const OWN_DETAIL = /^(?:Its?|Possibly related:) /;

/** `mayBeOurs`: a short value that is a plain word stays, since we use such words too. */
type Hider = (text: string, mayBeOurs?: boolean) => string;

/** Passwords travel in parameters, and an engine's messages and step names can repeat them. */
export function hideValues(answer: Answer, objects: RunObject[], reader: RunReader | undefined): Answer {
  const hide = createHider(objects, listShown(answer));
  const hideItems = (text: string): string => reader?.hideItems?.(text) ?? text;
  const hideInQuotes = (text: string): string => text.replace(/"[^"]*"/g, (quoted) => hide(quoted));
  const hideInSentence = (text: string): string =>
    hideInQuotes(text.replace(/"[^"]*"|: .*/gs, (part) => hide(part, true)));

  const rewrite = (value: unknown, field: string, facts: Map<string, string>): unknown => {
    if (Array.isArray(value)) return value.map((each) => rewrite(each, field, facts));
    if (value && typeof value === "object") return rewriteObject(value as Record<string, unknown>);
    if (typeof value !== "string") return value;
    let text = hideItems(value);
    if (SENTENCES.includes(field)) {
      for (const [fact, shown] of facts) {
        const from = PLAIN_WORD.test(fact) ? text.indexOf(": ") : 0;
        if (from >= 0) text = text.slice(0, from) + text.slice(from).replaceAll(fact, () => shown);
      }
      return hideInSentence(text);
    }
    if (field === "warnings" || (field === "details" && OWN_DETAIL.test(text))) return hideInQuotes(hide(text, true));
    return QUOTES.includes(field) ? hide(text) : text;
  };

  const rewriteObject = (object: Record<string, unknown>): Record<string, unknown> => {
    const facts = new Map<string, string>();
    const hideFact = (_: string, value: unknown): unknown => {
      if (typeof value !== "string") return value;
      if (value.startsWith('["')) return hideInKey(value);
      const fact = hideItems(value);
      if (value === object.summary || value === object.fix) return hideInQuotes(hide(fact, true));
      const shown = hide(fact);
      if (shown !== fact) facts.set(fact, shown);
      return shown;
    };
    const hideInKey = (key: string): string => {
      const parts: unknown = orUndefined(() => JSON.parse(key));
      if (!Array.isArray(parts)) return hide(hideItems(key));
      return JSON.stringify([parts[0], ...JSON.parse(JSON.stringify(parts.slice(1)), hideFact)]);
    };
    const key = typeof object.key === "string" ? hideInKey(object.key) : undefined;
    return Object.fromEntries(
      Object.entries(object).map(([field, each]) => [field, (field === "key" && key) || rewrite(each, field, facts)]),
    );
  };
  return rewrite(answer, "", new Map()) as Answer;
}

/** The names and exit codes that the answer has in fields of their own. */
function listShown({ name, namespace, steps, history }: Answer): string[] {
  const ofSteps = [...steps, ...history].flatMap(({ name, container, exitCode, pod, usage }) => [
    ...[name, container ?? "", String(exitCode ?? "")],
    ...Object.keys(pod?.images ?? {}),
    ...(usage?.containers ?? []).map((each) => each.name),
  ]);
  // An engine's usual name for a container, which a step whose pod never started shows in no field.
  return [name, namespace, "main", ...ofSteps];
}

/** Gives the function that takes the values that these objects list out of a text. A short one stays if it is `shown` anyway. */
export function createHider(objects: RunObject[], shown: string[] = []): Hider {
  const values = new Set<string>();
  for (const object of objects) collectValues(object, false, values);
  for (const each of shown) if (each.length < LONG) values.delete(each);
  // A large run has thousands of values and of texts, so no text is searched for each value.
  const byStart = Map.groupBy(
    [...values].sort((a, b) => b.length - a.length),
    (value) => value.slice(0, LONG),
  );
  const shortStarts = new Set(values.values().flatMap((value) => (value.length < LONG ? [value[0]] : [])));
  const findShort = (text: string, at: number, mayBeOurs: boolean): string | undefined => {
    const isEdge = (end: number): boolean => end === 0 || !INSIDE_WORD.test(text.slice(end - 1, end + 1));
    if (!shortStarts.has(text[at]) || !isEdge(at)) return undefined;
    for (let length = LONG - 1; length >= SHORTEST; length--) {
      const word = text.slice(at, at + length);
      if (values.has(word) && isEdge(at + word.length) && !(mayBeOurs && PLAIN_WORD.test(word))) return word;
    }
    return undefined;
  };
  return (text, mayBeOurs = false) => {
    let shown = "";
    for (let at = 0; at < text.length; ) {
      const long = byStart
        .get(text.slice(at, at + LONG))
        ?.find((each) => each.length >= LONG && text.startsWith(each, at));
      // What is hidden already may have a value inside it.
      const mark = text.startsWith(HIDDEN, at) ? HIDDEN : undefined;
      const value = long ?? mark ?? findShort(text, at, mayBeOurs);
      shown += value ? HIDDEN : text[at];
      at += value?.length ?? 1;
    }
    // A termination message can be the end of a log, and a record outlives its pod by weeks.
    return redactLines([shown]).join("");
  };
}

function collectValues(value: unknown, isListed: boolean, values: Set<string>, isValue: boolean = false): void {
  if (typeof value === "string" || typeof value === "number") {
    // A step's output ends with a newline, which a message that quotes it has lost.
    const text = String(value).trim();
    if (isValue && text.length >= SHORTEST && !NO_SECRETS.test(text) && !isSize(text)) values.add(text);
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

/** A memory limit or a heap's size is often a parameter, and a cause must be able to give it. */
function isSize(text: string): boolean {
  const isAmount = text.length < 8 && /\D$/.test(text) && parseQuantity(text) !== undefined;
  return isAmount || text.match(HEAP_OPTION)?.[0] === text;
}
