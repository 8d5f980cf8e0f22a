import { clean } from "../../base/text.ts";
import type { Finding } from "../../model/finding.ts";
import { commandNotRun, resultTooLarge, someStepResultUnwritten, stepResultUnwritten } from "./causes.ts";
import { type EntrypointError, NO_STEP_RESULT, nameEntrypointError } from "./entrypoint-log.ts";
import type { StepSpec } from "./status.ts";

/** `reported` is an agent's name for the error, for when the log is not at hand. The step's spec then gives the names. */
export function readEntrypointError(log: string[], reported: string | undefined, spec: StepSpec): Finding | undefined {
  const step = `step "${spec.name}"`;
  const [, onPath, path] = /exec: "(.*)": executable file|fork\/exec (.*): [a-z ]+$/.exec(log.at(-1) ?? "") ?? [];
  const command = onPath ?? path ?? spec.command?.[0];
  const denied = (what: string): Finding =>
    commandNotRun(
      `Tekton may not execute ${what} of ${step}.`,
      "Make the file executable for the step's user, or give it as an argument to its interpreter.",
    );
  switch (log.length > 0 ? nameEntrypointError(log) : (reported as EntrypointError | undefined)) {
    case "no-step-result": {
      const [, writer, result] = NO_STEP_RESULT.exec(log.join("\n")) ?? findOnlyStepResult(spec) ?? [];
      return writer && result ? stepResultUnwritten(writer, result) : someStepResultUnwritten();
    }
    case "results-too-large":
      return resultTooLarge();
    case "no-platform":
      return commandNotRun(
        `the image of ${step} has no build for its node's platform.`,
        "Build the image for that platform, or select other nodes with podTemplate.nodeSelector.",
      );
    case "not-on-path":
      return commandAbsent(step, command, "on its image's PATH");
    case "no-interpreter":
      return interpreterAbsent(step, spec.script);
    case "no-command":
      return commandAbsent(step, command, "there, or the interpreter or loader that it names is not");
    case "script-denied":
      return denied("the script");
    case "command-denied":
      return denied(command ? `"${command}", the command` : "the command");
    case "too-long":
      return commandNotRun(
        `the arguments or the environment of ${step} are larger than Linux allows.`,
        "Pass the large value in a file in a workspace.",
      );
    case "no-output-file":
      return commandNotRun(
        `Tekton cannot open the file for the output of ${step}.`,
        "Set the path in stdoutConfig or stderrConfig to one that the step may write, such as in a workspace.",
      );
    default:
      return undefined;
  }
}

function findOnlyStepResult(spec: StepSpec): string[] | undefined {
  const [first, ...others] = JSON.stringify(spec).matchAll(/\$\(steps\.([\w-]+)\.results\.([\w-]+)/g);
  return others.every(([reference]) => reference === first?.[0]) ? first : undefined;
}

function commandAbsent(step: string, command: string | undefined, where: string): Finding {
  return commandNotRun(
    `Tekton could not start ${step}: its command${command ? ` "${command}"` : ""} is not ${where}.`,
    /\s/.test(command ?? "")
      ? "Give command as a list with one word in each item, or use script."
      : "Correct the step's command, or use an image that has it.",
  );
}

/** Tekton gives a script with no `#!` line one for /bin/sh. */
function interpreterAbsent(step: string, script: string | undefined): Finding {
  const [, path = "/bin/sh", carriageReturn] = /^\s*#!\s*(\S+)(\r)?/.exec(script ?? "") ?? [];
  if (carriageReturn)
    return commandNotRun(
      `the script of ${step} has Windows line endings, so its interpreter is not found.`,
      "Save the Task with Unix line endings.",
    );
  return commandNotRun(
    `Tekton could not start the script of ${step}: its image has no ${script ? clean(path) : "such interpreter as the script names"}.`,
    "Name an interpreter that the image has in the script's #! line, or use another image. An image with no shell needs command in place of script.",
  );
}
