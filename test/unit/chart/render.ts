import { resolve } from "node:path";
import { parseAllDocuments } from "yaml";
import { type Json, lacks, run, tool } from "../../harness/index.ts";

export const root = resolve(import.meta.dir, "../../..");
export const chart = resolve(root, "deploy/chart");
export const noHelm = await lacks("helm");

/** The chart's objects. Values given as text are YAML, for Helm's own parser to read. */
export function render(values: object | string = {}, ...flags: string[]): Promise<Json[]> {
  return renderChart(chart, values, ...flags);
}

export async function renderChart(dir: string, values: object | string, ...flags: string[]): Promise<Json[]> {
  const input = typeof values === "string" ? values : JSON.stringify(values);
  const command = [await tool("helm"), "template", "stepwarden", dir, "--values=-", "--namespace=stepwarden"];
  const text = await run([...command, "--kube-version=1.34.0", ...flags], { input });
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

export const ofKind = (objects: Json[], kind: string): Json[] => objects.filter((object) => object.kind === kind);
