/** Tekton's entrypoint wraps each step. When it fails, it exits 1 as if the step had, and only the log tells. */

/** It may follow output that has no final newline. */
export const ENTRYPOINT_ERROR =
  /(?:^|\D)\d{4}\/\d\d\/\d\d \d\d:\d\d:\d\d (Error executing command: .*|(?:Error while writing message: )?Termination message is above.*|could not find command for platform.*)$/;
export const NO_STEP_RESULT = /Error while substituting step results.*\$\(steps\.([\w-]+)\.results\.([\w-]+)/;
export const LOG_NOISE = /^[\d/]+ [\d:]+ Skipping step because/;

/** The first that matches counts. `exec format error` is left out, since its cause is the same under every engine. */
const FORMS = {
  "results-too-large": /Termination message is above/,
  "no-platform": /^could not find command for platform/,
  "not-on-path": /exec: ".*": executable file not found/,
  "no-interpreter": /fork\/exec \/tekton\/scripts\/.*: no such file or directory$/,
  "no-command": /fork\/exec .*: no such file or directory$/,
  "script-denied": /fork\/exec \/tekton\/.*: permission denied$/,
  "command-denied": /fork\/exec .*: permission denied$/,
  "too-long": /fork\/exec .*: argument list too long$/,
  "no-output-file": /error (?:creating parent directory|opening)/,
};

export type EntrypointError = keyof typeof FORMS | "no-step-result";

export function nameEntrypointError(tail: string[]): EntrypointError | undefined {
  const said = ENTRYPOINT_ERROR.exec(tail.at(-1) ?? "")?.[1];
  if (!said) return NO_STEP_RESULT.test(tail.join("\n")) ? "no-step-result" : undefined;
  return (Object.keys(FORMS) as (keyof typeof FORMS)[]).find((name) => FORMS[name].test(said));
}
