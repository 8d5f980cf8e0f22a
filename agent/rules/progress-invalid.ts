import { PROGRESS_FILE_ANNOTATION, STALL_AFTER_ANNOTATION } from "../../proto/names.ts";
import type { ProgressFault } from "../../proto/observation.ts";
import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";

const FAULTS: Record<NonNullable<ProgressFault["cause"]>, string> = {
  "bare-number": "holds a number with no total",
  "over-total": "says that more is done than the total",
  "zero-total": "gives a total of zero",
  "too-large": "gives a total above one trillion",
  unreadable: "ends in a line that is neither N/M, a percentage nor a tqdm bar",
  symlink: "is behind a symbolic link, which is never followed",
  "not-a-file": "is not a regular file",
};

const BAD_ANNOTATIONS = {
  "progress-file": `the path in ${PROGRESS_FILE_ANNOTATION} is not a file on an emptyDir that the pod mounts. Put the file on one.`,
  "stall-after": `${STALL_AFTER_ANNOTATION} is not a duration above zero. Write one with a unit, such as 10m.`,
};

export const progressInvalid: Rule = {
  reason: "ProgressInvalid",
  check({ pod, facts }: RuleInput): Diagnosis {
    if (pod.badAnnotation) return { cause: pod.badAnnotation, message: BAD_ANNOTATIONS[pod.badAnnotation] };
    if (!facts.progressFault) return "unknown";
    const fault = facts.progressFault.value;
    if (!fault) return undefined;
    const danger = "has no slash in its last line, which crashes Argo's executor and ends the step in Error";
    const what = fault.cause
      ? `${FAULTS[fault.cause]}, so the last good value stands${fault.fatalToArgo ? `; it also ${danger}` : ""}`
      : `was understood, but it ${danger}`;
    return {
      cause: fault.cause ?? "fatal-to-argo",
      message: `the progress file ${what}. Write plain N/M, such as 3/10, to a regular file.`,
    };
  },
};
