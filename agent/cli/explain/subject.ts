import { UserError } from "../../base/errors.ts";
import { suggest } from "../../base/suggest.ts";
import { JOBS, PODS, type Resource, TASK_RUNS, WORKFLOWS } from "../../kube/call.ts";

export interface Kind {
  name: "Workflow" | "TaskRun" | "Job" | "Pod";
  resource: Resource;
  aliases: string[];
  /** The label by which its engine marks its pods. */
  podLabel?: string;
}

/** Of objects with one name, the earlier kind is meant: a one-step workflow shares its name with its pod. */
export const KINDS: readonly Kind[] = [
  { name: "Workflow", resource: WORKFLOWS, aliases: ["workflow", "wf"], podLabel: "workflows.argoproj.io/workflow" },
  { name: "TaskRun", resource: TASK_RUNS, aliases: ["taskrun", "tr"], podLabel: "tekton.dev/taskRun" },
  { name: "Job", resource: JOBS, aliases: ["job"], podLabel: "job-name" },
  { name: "Pod", resource: PODS, aliases: ["pod", "po"] },
];

const NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;

export interface Subject {
  kinds: readonly Kind[];
  name: string;
}

/** Reads what kubectl takes and prints: `NAME`, `KIND/NAME`, `KIND.GROUP/NAME` or `KIND NAME`. */
export function parseSubject(args: string[]): Subject {
  const text = args.map((arg) => arg.trim()).join("/");
  const parts = text.split("/");
  const name = parts.pop() ?? "";
  const [kind, ...more] = parts;
  if (more.length > 0) throw new UserError(`"${text}" is neither NAME nor KIND/NAME; a namespace goes after -n`);
  const kinds = kind === undefined ? KINDS : [kindOf(kind)];
  if (!NAME.test(name)) throw new UserError(`"${name}" is not the name of a Kubernetes object`);
  return { kinds, name };
}

function kindOf(text: string): Kind {
  const word = text.toLowerCase().replace(/s?(\..*)?$/, "");
  const kind = KINDS.find(({ aliases }) => aliases.includes(word));
  if (kind) return kind;
  const guess = suggest(word, ["workflow", "taskrun", "job", "pod"]);
  const hint = guess ? `did you mean ${guess}?` : "a namespace goes after -n";
  throw new UserError(`explain knows workflow, taskrun, job and pod, not "${text}"; ${hint}`);
}
