import { cleanError } from "../../base/text.ts";
import { quote } from "../../model/causes/cause.ts";
import { containerFailed, type Exit } from "../../model/causes/exits.ts";
import type { Finding } from "../../model/finding.ts";
import type { RunPod } from "../../model/run.ts";
import { type Declared, readArtifactError } from "./artifacts.ts";
import {
  argumentsTooLong,
  commandMissing,
  commandNotExecutable,
  executorFailed,
  executorOrProgram,
  forbidden,
  interpreterMissing,
  outputsTooLarge,
  resultsForbidden,
  taskSetsForbidden,
  wrongFormat,
} from "./causes/executor.ts";
import { kubectlFailed } from "./causes/references.ts";
import { readResourceError } from "./resource-errors.ts";

/** A container's exit, with its termination message. */
export type Ending = Exit & { said?: string };

const EXECUTORS = ["init", "wait", "supervisor"];
const OWN_ERROR = 64;
/** In the init-less layout, that of a main container whose supervisor failed first. */
const SUPERVISOR_ERROR = 65;
export const SIGNALLED = [137, 143];
/** How the executor that wraps a step's command starts its errors. */
const WRAPPERS_WORDS = /^(failed (to|waiting for) |refusing to stage |supervisor |neither \S+ nor )/;
const FORBIDDEN = /User "system:serviceaccount:[^:"]+:([^"]+)" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"/;
/** That of a containerSet's member which never ran. */
export const ECHO = /^dependency "(.*)" exited with non-zero code: (\d+)/;
const LONGEST_MESSAGE = 4000;

/** Returns nothing for an exit that is the step's own, or that a signal caused. */
export function readExecutorError(
  { container, code, reason, said: whole = "" }: Ending,
  declared: Declared & { isExecutor?: true },
): Finding | undefined {
  if (reason === "OOMKilled" || reason === "StartError" || SIGNALLED.includes(code)) return undefined;
  const said = cleanError(whole, LONGEST_MESSAGE).replace(/;$/, "");
  const { resource, data, script } = declared.template ?? {};
  const isExecutor =
    declared.isExecutor || EXECUTORS.includes(container) || (container === "main" && !!(resource ?? data));
  // The executor always leaves a message with its own code.
  if (!isExecutor && !(said && (code === OWN_ERROR || (code === SUPERVISOR_ERROR && said.startsWith("supervisor ")))))
    return undefined;
  // In Argo 3.5, the kubectl inside the executor exits with this code before a message can be left. A crash exits 2.
  if (resource && container === "main" && code === 1 && !said) return kubectlFailed();
  const [, first, itsCode] = ECHO.exec(said) ?? [];
  if (first) return containerFailed(first, false, Number(itsCode));
  const details = quote(said);
  const unmistakable =
    readRights(said) ??
    readStartError(said, script ? "script.command" : "the container's command") ??
    readResourceError(said);
  if (!unmistakable && !isExecutor && !WRAPPERS_WORDS.test(said)) return { ...executorOrProgram(container), details };
  const known =
    unmistakable ??
    readArtifactError(said, declared) ??
    (/entity too large|request is too large|larger than max|Too long: /i.test(said) ? outputsTooLarge() : undefined);
  // Where the executor has crashed, it has left no message, and its log is all the evidence.
  return { details, ...(known ?? executorFailed(container)), omitsLog: !!said };
}

/** For a pod whose end the Workflow has not recorded, or that is asked about by itself. */
export function readPodError({ snapshot, containers }: RunPod): Finding | undefined {
  const endings = snapshot.containers.flatMap(({ name, exitCode, reason, role }) =>
    exitCode && role !== "sidecar" && role !== "native-sidecar"
      ? { container: name, code: exitCode, reason, said: containers[name]?.endMessage }
      : [],
  );
  const [first] = endings.filter(({ said = "" }) => !ECHO.test(said)).sort((a, b) => rank(a) - rank(b));
  return first && readExecutorError(first, {});
}

/** After the command has failed, `wait` fails too, for want of its outputs. */
function rank({ container }: Ending): number {
  return container === "wait" || container === "supervisor" ? 1 : 0;
}

function readRights(said: string): Finding | undefined {
  const [, account, verb = "", resource = "", group = ""] = FORBIDDEN.exec(said) ?? [];
  if (!account) return undefined;
  if (resource.startsWith("workflowtasksets")) return taskSetsForbidden(account);
  // Without the right to write task results, versions up to 3.5 try to annotate the pod.
  const isReport =
    resource === "workflowtaskresults" || (resource === "pods" && verb === "patch" && said.startsWith("pods "));
  return isReport ? resultsForbidden(account) : forbidden(account, verb, resource, group);
}

function readStartError(said: string, field: string): Finding | undefined {
  const [, sought, fault = ""] = /^failed to find name in PATH: exec: "(.*?)": (.*)/.exec(said) ?? [];
  if (sought !== undefined)
    return (/permission denied|is a directory/.test(fault) ? commandNotExecutable : commandMissing)(sought, field);
  const [, command, why] = /^failed to start command: fork\/exec (.*): ([a-z ]+)$/.exec(said) ?? [];
  if (!command) return undefined;
  if (why === "no such file or directory") return interpreterMissing(command);
  if (why === "exec format error") return wrongFormat(command);
  if (why === "permission denied") return commandNotExecutable(command, field);
  return why === "argument list too long" ? argumentsTooLong() : undefined;
}
