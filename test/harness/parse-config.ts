import { parseRoutedConfig } from "../../agent/config/load.ts";

export async function parseConfig(value: unknown) {
  return (await parseRoutedConfig(value)).config;
}
