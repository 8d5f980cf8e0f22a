/** An error that the user can fix. It is printed as one message, with no stack trace. */
export class UserError extends Error {}

/** What was asked for does not exist. */
export class NotFoundError extends UserError {}

/** A server or an agent cannot be reached, or will not say. */
export class NoAnswerError extends UserError {}

/** The API server refuses what the program cannot work without. */
export class RefusedError extends UserError {}

/** A command that was run in an agent's pod has failed. */
export class RemoteCommandError extends UserError {
  constructor(
    message: string,
    readonly exitCode: number,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's code, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null)?.code;
  return typeof code === "string" ? code : undefined;
}

/** A system error's code, which leaves out its path; any other error's message. */
export function briefOf(error: unknown): string {
  return codeOf(error) ?? messageOf(error);
}

/** Handles an exception that was thrown while working on one pod, so that an unusual pod cannot crash the agent. */
export type OnFault = (error: unknown, pod?: { namespace?: string; name?: string }) => void;

/** For where a failure only means that there is nothing to be had. */
export function orUndefined<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
