import { clean } from "../../base/text.ts";
import type { Finding } from "../../model/finding.ts";
import { commandNotRun, resultTooLarge, stepResultUnwritten } from "./causes.ts";
import type { StepSpec } from "./status.ts";

/** Tekton's entrypoint wraps each step. When it fails, it exits 1 as if the step had, and only the log tells. */

/** It may follow output that has no final newline. */
export const ENTRYPOINT_ERROR =
  /(?:^|\D)\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d (Error executing command: .*|(?:Error while writing message: )?Termination message is above.*|could not find command for platform.*)$/;
const NO_STEP_RESULT = /Error while substituting step results.*\$\(steps\.([\w-]+)\.results\.([\w-]+)/;

export function readEntrypointError(log: string[], { name, script }: StepSpec): Finding | undefined {
  const said = ENTRYPOINT_ERROR.exec(log.at(-1) ?? "")?.[1];
  const step = `step "${name}"`;
  if (!said) {
    const [, writer, result] = NO_STEP_RESULT.exec(log.join("\n")) ?? [];
    return writer && result ? stepResultUnwritten(writer, result) : undefined;
  }
  if (said.includes("Termination message is above")) return resultTooLarge();
  if (said.startsWith("could not find command for platform"))
    return commandNotRun(
      `the image of ${step} has no build for its node's platform.`,
      "Build the image for that platform, or select other nodes with podTemplate.nodeSelector.",
    );
  const absent = /exec: "(.*)": executable file not found/.exec(said)?.[1];
  const [, path = "", error] = /fork\/exec (.*): ([a-z ]+)$/.exec(said) ?? [];
  if (absent) return commandAbsent(step, absent, "on its image's PATH");
  if (path.startsWith("/tekton/scripts/") && error === "no such file or directory")
    return interpreterAbsent(step, script);
  switch (error) {
    case "no such file or directory":
      return commandAbsent(step, path, "there, or the interpreter or loader that it names is not");
    case "permission denied":
      return commandNotRun(
        `Tekton may not execute ${path.startsWith("/tekton/") ? "the script" : `"${path}", the command`} of ${step}.`,
        "Make the file executable for the step's user, or give it as an argument to its interpreter.",
      );
    case "argument list too long":
      return commandNotRun(
        `the arguments or the environment of ${step} are larger than Linux allows.`,
        "Pass the large value in a file in a workspace.",
      );
    case "exec format error":
      // The cause of this one is read from the pod, whatever the engine.
      return undefined;
  }
  const isOutput = /error (creating parent directory|opening)/.test(said);
  return isOutput
    ? commandNotRun(
        `Tekton cannot open the file for the output of ${step}.`,
        "Set the path in stdoutConfig or stderrConfig to one that the step may write, such as in a workspace.",
      )
    : undefined;
}

function commandAbsent(step: string, command: string, where: string): Finding {
  return commandNotRun(
    `Tekton could not start ${step}: its command "${command}" is not ${where}.`,
    /\s/.test(command)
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
