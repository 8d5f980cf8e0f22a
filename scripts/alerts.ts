import { join } from "node:path";
import { DECLARATIONS } from "../agent/engines/catalog.ts";

export const ALERTS = join(import.meta.dir, "..", "deploy", "chart", "files", "alerts.yaml");

/** The alerts, with the reasons of a stuck step taken from each rule's effect. */
export async function generatedAlerts(): Promise<string> {
  const stuck = DECLARATIONS.filter(({ effect }) => effect !== "advice" && effect !== "damages");
  const reasons = stuck.map(({ reason }) => reason).join("|");
  return (await Bun.file(ALERTS).text()).replace(/(?<=stepwarden_findings_standing\{reason=~")[^"]*/g, reasons);
}

if (import.meta.main) await Bun.write(ALERTS, await generatedAlerts());
