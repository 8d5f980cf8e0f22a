import type { Source } from "../source.ts";
import { checkInotify } from "./check.ts";
import { ProgressReader } from "./progress-reader.ts";

export const progress: Source<"progress" | "progressLineAgeMs" | "progressLogAgeMs" | "progressFault"> = {
  facts: {
    progress: {
      origin: "its progress file",
      describe: (value) => value,
      retention: () => "sample",
    },
    progressLineAgeMs: {
      origin: "its progress file",
      retention: () => "sample",
    },
    progressLogAgeMs: {
      origin: "its log",
      retention: () => "sample",
    },
    progressFault: {
      origin: "its progress file",
      describe: (fault) => (fault ? `its progress file is at fault (${fault.cause ?? "fatal to the executor"})` : ""),
      retention: (fault) => (fault ? "trouble" : "evidence"),
      assumed: [null, "its progress file was in order"],
    },
  },
  mounts: ["pods", "cgroups", "logs"],
  checks: ({ config }) => (config.readKubeletDir ? [checkInotify()] : []),
  start(context) {
    if (!context.config.progress.enabled) return [];
    const reader = new ProgressReader(context);
    return [reader, reader.probe];
  },
};
