import { PROGRESS_FILE_ANNOTATION, PROGRESS_FROM_ANNOTATION, STALL_AFTER_ANNOTATION } from "../../proto/names.ts";
import { crashesExecutor, type ProgressFault } from "../../proto/observation.ts";
import { wantsLogProgress } from "../model/policy.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";

const FAULTS: Record<NonNullable<ProgressFault["cause"]>, string> = {
  "bare-number": "holds a number with no total",
  "over-total": "says that more is done than the total",
  "zero-total": "gives a total of zero",
  "too-large": "gives a total above one trillion",
  unreadable: "ends in a line that is neither N/M, a percentage nor a known progress bar",
  symlink: "is behind a symbolic link, which is never followed",
  "not-a-file": "is not a regular file",
};

const BAD_ANNOTATIONS = {
  "progress-file": {
    summary: `the path in ${PROGRESS_FILE_ANNOTATION} is not a file on an emptyDir that the pod mounts.`,
    fix: "Put the file on one.",
  },
  "progress-from": {
    summary: `${PROGRESS_FROM_ANNOTATION} is neither log nor file.`,
    fix: "Write one of those.",
  },
  "stall-after": {
    summary: `${STALL_AFTER_ANNOTATION} is not a duration above zero.`,
    fix: "Write one with a unit, such as 10m.",
  },
};

const NO_SOURCE = {
  cause: "progress-file",
  summary: `${STALL_AFTER_ANNOTATION} is set, but the pod has no progress to watch.`,
  fix: `Set ${PROGRESS_FROM_ANNOTATION}: log, or name a file in ${PROGRESS_FILE_ANNOTATION}.`,
};

export const progressInvalid: Rule<"progressFault"> = {
  reason: "ProgressInvalid",
  severity: 40,
  effect: "advice",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: { progressFault: "watched" },
  announcedOnce: true,
  check({ pod, engine, facts, workingSince }, _node, config): Diagnosis {
    if (pod.badAnnotation) return { cause: pod.badAnnotation, ...BAD_ANNOTATIONS[pod.badAnnotation] };
    // Only an agent knows `workingSince`, and only its configuration says whether the namespace's logs are read.
    if (pod.lacksProgressSource && !wantsLogProgress(config, pod))
      return workingSince === undefined ? "unknown" : NO_SOURCE;
    if (!facts.progressFault) return "unknown";
    const fault = facts.progressFault.value;
    if (!fault) return undefined;
    const crash = crashesExecutor(fault) ? engine.progressCrash : undefined;
    const what = fault.cause
      ? `${FAULTS[fault.cause]}, so the last good value is kept${crash ? `; it also ${crash.words}` : ""}`
      : `was understood, but it ${crash?.words}`;
    return {
      cause: fault.cause ?? crash?.cause,
      summary: `the progress file ${what}.`,
      fix: "Write plain N/M, such as 3/10, to a regular file.",
    };
  },
};
