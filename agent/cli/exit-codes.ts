import { NoAnswerError, NotFoundError, RefusedError, RemoteCommandError, UserError } from "../base/errors.ts";

export const TROUBLE = 1;
export const BAD_INPUT = 2;
export const NOT_FOUND = 3;
export const NO_ANSWER = 4;
export const SOFTWARE_FAULT = 70;

export function exitCodeFor(error: unknown): number {
  if (error instanceof RemoteCommandError) return error.exitCode;
  if (error instanceof RefusedError) return TROUBLE;
  if (error instanceof NotFoundError) return NOT_FOUND;
  if (error instanceof NoAnswerError) return NO_ANSWER;
  return error instanceof UserError ? BAD_INPUT : SOFTWARE_FAULT;
}
