import type { CauseClass } from "../../../../proto/findings.ts";
import type { Words } from "../../../model/causes/cause.ts";
import { cause, discloseFirst, WITHHELD, withhold } from "../../../model/causes/cause.ts";

/** What Argo's executor could not do for a step. */

/** Such as `load the input artifact "rows"`. */
type Transfer = string;

function transferCause(id: `ArtifactFailed/${string}`, causeClass: CauseClass, why: string, fix: string) {
  const words = (what: Transfer): Words => ({ summary: `Argo could not ${what}${why}.`, fix });
  return cause(id, causeClass, words, () => ["transfer an artifact"]);
}

export const inputMissing = cause(
  "ArtifactFailed/missing",
  "definition",
  (name: string, place: string | undefined) => ({
    summary: `the input artifact "${name}" does not exist${place ? ` at ${place}` : ""}, so the step's command never ran.`,
    fix: "Correct the artifact's location, or run what should have written it. If the step can do without it, set optional: true.",
  }),
);

export const inputNotSupplied = cause("ArtifactFailed/not-supplied", "definition", (name: string) => ({
  summary: `the input artifact "${name}" has no source, so the step's command never ran.`,
  fix: "Pass it in the step's arguments.artifacts, from a step that has run. If the step can do without it, set optional: true.",
}));

export const storeRefuses = transferCause(
  "ArtifactFailed/denied",
  "definition",
  ": access was refused",
  "Check the Secret or the cloud identity that the artifact or its repository names, and what that may read and write.",
);

export const bucketMissing = transferCause(
  "ArtifactFailed/no-bucket",
  "definition",
  ": the bucket does not exist",
  "Correct the bucket's name in the artifact or its repository, or create the bucket.",
);

export const storeUntrusted = transferCause(
  "ArtifactFailed/tls",
  "definition",
  ": no TLS connection to the server could be made",
  "Check the endpoint's name and port. For a private certificate authority, give the executor its certificate, as in s3.caSecret.",
);

export const storeUnreachable = transferCause(
  "ArtifactFailed/unreachable",
  "infrastructure",
  ": the server cannot be reached, or is failing",
  "Check its address, that it is up, and that no NetworkPolicy blocks the pod. A retryStrategy covers this only with retryPolicy OnError or Always.",
);

export const noRoomForArtifact = transferCause(
  "ArtifactFailed/disk",
  "resources",
  ": no space is left on the pod's disk",
  "Put the artifact's path on a volume with room for it and for its archive.",
);

export const transferFailed = transferCause(
  "ArtifactFailed/other",
  "infrastructure",
  "",
  "Correct what Argo names. The fault is in the artifact or its store, and not in the step's command.",
);

export const noRepository = cause("ArtifactFailed/no-repository", "definition", () => ({
  summary: "the step has an artifact with no full location, and Argo has no artifact repository.",
  fix: 'Give the artifact a location such as s3, or set up a repository in the ConfigMap "artifact-repositories". A small value can be an output parameter instead.',
}));

export const outputMissing = cause(
  "OutputMissing",
  "definition",
  (kind: "artifact" | "parameter", path: string, name: string | undefined) => ({
    summary: `the step did not write ${path}, which is declared as ${name ? `the output ${kind} "${name}"` : `an output ${kind}`}.`,
    fix:
      kind === "artifact"
        ? "Write it there, or correct its path in outputs.artifacts. If it may be absent, set optional: true."
        : "Write it there, or correct its valueFrom.path in outputs.parameters. If it may be absent, set valueFrom.default.",
  }),
  discloseFirst,
);

export const outputUnreadable = cause("OutputMissing/unreadable", "definition", (path: string) => ({
  summary: `Argo's executor may not read the output ${path}.`,
  fix: "Have the step make it readable to others, or run all of the pod's containers as one user, with the Workflow's securityContext.runAsUser.",
}));

export const outputIsFolder = cause("OutputMissing/folder", "definition", (path: string) => ({
  summary: `${path} is declared as an output parameter, but is a folder.`,
  fix: "Name a file in valueFrom.path, or declare the folder in outputs.artifacts.",
}));

export const outputsTooLarge = cause("OutputTooLarge", "definition", () => ({
  summary: "the step's output parameters are too large for the Kubernetes object in which Argo stores them.",
  fix: "Move the large value from outputs.parameters to outputs.artifacts, or to a volume. Keep parameters under 256 kB.",
}));

export const resultsForbidden = cause("Forbidden/task-results", "definition", (account: string) => ({
  summary: `service account "${account}" may not write workflowtaskresults, with which Argo's executor reports on every step.`,
  fix: "Bind it to a Role that allows create and patch on workflowtaskresults in the API group argoproj.io, or set serviceAccountName to an account that has one.",
}));

export const taskSetsForbidden = cause("Forbidden/task-sets", "definition", (account: string) => ({
  summary: `service account "${account}" may not use workflowtasksets, from which Argo's agent takes the HTTP and plugin steps.`,
  fix: "Bind it to a Role that allows list and watch on workflowtasksets, and patch on workflowtasksets/status, in the API group argoproj.io.",
}));

/** Kubernetes' and Argo's own verbs, resources and groups. Any other word may come from a parameter. */
const USUAL_RIGHTS =
  /^(|get|list|watch|create|update|patch|delete|pods|secrets|configmaps|services|persistentvolumeclaims|jobs|deployments|workflows|apps|batch|argoproj\.io)$/;

export const forbidden = cause(
  "Forbidden",
  "definition",
  (account: string, verb: string, resource: string, group: string) => ({
    summary: `service account "${account}" may not ${verb} ${resource}, which Argo must do for this step.`,
    fix: `Bind it to a Role that allows ${verb === "create" ? "create and get" : verb} on ${resource} in the ${group ? `API group ${group}` : "core API group"}, or set serviceAccountName to an account that has one.`,
  }),
  ([account, ...right], hide) => [
    hide(account),
    ...withhold(right, (word) => (USUAL_RIGHTS.test(word) ? word : WITHHELD)),
  ],
);

export const commandMissing = cause(
  "CommandNotRun/missing",
  "definition",
  (command: string, field: string) => ({
    summary: `the image has no "${command}", which ${field} names, so the step's program never ran.`,
    fix: /\s/.test(command)
      ? `Make each word its own item of that list, or give the line to a shell, as in [sh, -c, LINE].`
      : `Use an image that has it, or correct that field.`,
  }),
  ([command, field], hide) => [/\s/.test(command) ? `${WITHHELD} ${WITHHELD}` : hide(command), field],
);

export const commandNotExecutable = cause(
  "CommandNotRun/mode",
  "definition",
  (command: string, field: string) => ({
    summary: `"${command}", which ${field} names, may not be executed, so the step's program never ran.`,
    fix: `Make it executable (chmod +x in the image, or mode for an artifact or a volume), or put its interpreter first in that list.`,
  }),
  ([command, field], hide) => [hide(command), field],
);

export const interpreterMissing = cause("CommandNotRun/interpreter", "definition", (command: string) => ({
  summary: `"${command}" exists, but the image lacks the interpreter in its #! line, or the loader that it was linked for.`,
  fix: "Correct that line, which Windows line endings also break, or use an image that has the interpreter or the C library.",
}));

export const wrongFormat = cause("CommandNotRun/format", "definition", (command: string) => ({
  summary: `"${command}" is built for another processor, or is a script with no #! line.`,
  fix: "Use an image for the node's architecture, or select a node with kubernetes.io/arch. For a script, add the #! line.",
}));

export const argumentsTooLong = cause("CommandNotRun/too-long", "definition", () => ({
  summary: "the command's arguments and environment are larger than Linux allows, so the step's program never ran.",
  fix: "Pass the large value as an input artifact. One argument or variable holds at most 128 KiB.",
}));

export const executorFailed = cause(
  "ExecutorFailed",
  "infrastructure",
  (container: string) => ({
    summary: `Argo's executor failed in container "${container}". This is no error of the step's own program.`,
    fix: "Correct what Argo names. If that is not in the Workflow, show it to whoever runs Argo.",
  }),
  discloseFirst,
);

export const executorOrProgram = cause(
  "StepFailed/exit-64",
  "step",
  (container: string) => ({
    summary: `container "${container}" exited 64 with a message. Argo's executor uses that code for its own failures, and so may a program.`,
    fix: "Correct what the message names. The log shows whether the step's program ran.",
  }),
  discloseFirst,
);
