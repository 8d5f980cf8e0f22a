import type { Path } from "../model/manifest.ts";
import { ManifestFile } from "./manifest-file.ts";
import { applySplices, listSplices, type Splice, type Values } from "./splices.ts";

export interface Edit {
  document: number;
  path: Path;
  value: string;
}

export interface Edited {
  text: string;
  /** What turns the old text into it. */
  splices: Splice[];
}

/** The file's text with these values set. Absent unless it then reads as before in every other respect. */
export function editFile(file: ManifestFile, edits: Edit[]): Edited | undefined {
  const splices = [...Map.groupBy(edits, ({ document }) => document)].flatMap(([document, own]) => {
    const values: Values = {};
    for (const { path, value } of own) set(values, path, value);
    return listSplices(file.text, file.documents[document]?.contents, values);
  });
  const text = applySplices(file.text, splices);
  const [expected, actual] = [structuredClone(file.values), new ManifestFile(file.name, text).values];
  for (const { document, path, value } of edits) {
    set(expected, [document, ...path], value);
    // A whole number of cores may be written without quotes.
    const written = [document, ...path].reduce((inner: unknown, key) => Object(inner)[key], actual);
    if (written === Number(value)) set(actual, [document, ...path], value);
  }
  return spell(actual) === spell(expected) ? { text, splices } : undefined;
}

/** A new key need not come last. */
function spell(values: unknown[]): string {
  const sortKeys = (_: string, value: unknown): unknown =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return JSON.stringify(values, sortKeys);
}

function set(holder: object, [key = "", ...rest]: Path, value: string): void {
  const fields = holder as Record<string, unknown>;
  if (rest.length === 0) fields[key] = value;
  else set(Object.assign(fields, { [key]: Object(fields[key]) })[key] as object, rest, value);
}
