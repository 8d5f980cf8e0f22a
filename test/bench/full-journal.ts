import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BINARY } from "../../scripts/build.ts";
import { fillJournal, WORKLOADS } from "./fill-journal.ts";
import type { Section } from "./section.ts";
import { commandPeakMiB } from "./usage.ts";

/** The chart's memory limit, less the agent's own peak. */
const ROOM_MIB = 256 - 110;

/** Each command that reads the journal, on full ones of the default size. It uses no cluster. */
export const fullJournal: Section = async (_t, show) => {
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    const dir = mkdtempSync(join(tmpdir(), "full-journal-"));
    const [bundle, config] = [join(dir, "bundle.tar.gz"), join(dir, "trial.yaml")];
    const commands = {
      bundle: ["bundle", "--state-dir", dir, "--kubelet-dir", dir, "--cgroup-dir", dir, "-o", bundle],
      timeline: ["timeline", "--state-dir", dir],
      "timeline --json": ["timeline", "--state-dir", dir, "--json"],
      replay: ["replay", dir],
      "replay --json": ["replay", dir, "--json"],
      "replay --json --config": ["replay", dir, "--json", "--config", config],
      "timeline of a bundle": ["timeline", "--state-dir", bundle],
      "replay --json of a bundle": ["replay", bundle, "--json"],
    };
    try {
      fillJournal(dir, workload);
      writeFileSync(config, "rules: {InitContainerOOMKilled: {action: report}, ProcessOOMKilled: {action: end}}");
      for (const [command, args] of Object.entries(commands)) {
        const measure = `Peak memory, ${name}: ${command}`;
        show({ measure, value: await commandPeakMiB([BINARY, ...args], dir), unit: "MiB", target: ROOM_MIB });
      }
    } finally {
      rmSync(dir, { recursive: true });
    }
  }
};
