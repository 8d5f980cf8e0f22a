import type { DocumentOptions } from "yaml";

/** Few runs hold YAML within a string, so the library loads only when one does. */
export function parseYamlValue<T>(text: string, options: DocumentOptions): T {
  return require("yaml").parse(text, options);
}

/** Each document's value, from Bun's parser, or nothing if there is no document. */
export function parseYamlNatively(text: string): unknown[] | undefined {
  // Only with a further document does it always give a list of documents.
  const values = Bun.YAML.parse(`${text}${text.endsWith("\n") ? "" : "\n"}---\n0`);
  return Array.isArray(values) ? values.slice(0, -1) : undefined;
}
