import type { DocumentOptions } from "yaml";

/** Few runs hold YAML within a string, so the library loads only when one does. */
export function parseYamlValue<T>(text: string, options: DocumentOptions): T {
  return require("yaml").parse(text, options);
}
