/** Something that the user can mend. It is printed as one message, with no stack trace. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = 2,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT` of a system error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null)?.code;
  return typeof code === "string" ? code : undefined;
}

/** A system error's code, which leaves out its path; any other error's message. */
export function briefOf(error: unknown): string {
  return codeOf(error) ?? messageOf(error);
}

/** Takes an exception that one pod's work has raised. One tenant's odd object must not stop the node's agent. */
export type OnFault = (error: unknown, pod?: { namespace?: string; name?: string }) => void;
