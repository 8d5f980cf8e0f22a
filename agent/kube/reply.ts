import type { V1Status } from "@kubernetes/client-node";
import { cleanError } from "../base/text.ts";

export type Reply<T = unknown> = { ok: true; status: number; body: T } | Failure;

export interface Failure {
  ok: false;
  /** Zero where no answer came. */
  status: number;
  /** Safe to log. */
  message: string;
  /** The server's `causes`, or the transport's error code. */
  causes: string[];
  /** The object that the server names. A 404 without one means that the whole kind is unknown. */
  subject?: string;
  retryAfterMs?: number;
}

const MAX_RETRY_AFTER_MS = 300_000;

export function failureOf(status: number, body: V1Status | undefined, retryAfter?: string | null): Failure {
  const seconds = Number(retryAfter ?? body?.details?.retryAfterSeconds);
  return {
    ok: false,
    status,
    message: cleanError(typeof body?.message === "string" ? `${status} ${body.message}` : `status ${status}`),
    causes: body?.details?.causes?.flatMap((cause) => cause.reason ?? []) ?? [],
    subject: body?.details?.name,
    retryAfterMs: seconds > 0 ? Math.min(seconds * 1000, MAX_RETRY_AFTER_MS) : undefined,
  };
}

/** The same request may well succeed later. A 401 is among these, since tokens rotate. */
export function isTransient({ status }: Failure): boolean {
  return status === 0 || status === 401 || status === 408 || status === 429 || status >= 500;
}

export function isKindMissing(failure: Failure): boolean {
  return failure.status === 404 && failure.subject === undefined;
}

/** An admission policy denies with 422 unless it asks for 403. */
export function isForbidden({ status, message }: Failure): boolean {
  return status === 403 || (status === 422 && message.includes("AdmissionPolicy"));
}

/** The object has been deleted, already exists, or has been replaced by another of the same name. */
export function isMismatch({ status, message }: Failure): boolean {
  return status === 404 || status === 409 || (status === 422 && message.includes("metadata.uid"));
}

/** It is being deleted, or is gone already. */
export function isNamespaceEnding({ status, causes, message }: Failure): boolean {
  return causes.includes("NamespaceTerminating") || (status === 404 && message.includes('namespaces "'));
}

export function isDisruptionBudget({ causes, message }: Failure): boolean {
  return causes.includes("DisruptionBudget") || /disruption ?budget/i.test(message);
}

export function isUntrusted({ status, causes }: Failure): boolean {
  return status === 0 && causes.some((code) => /CERT|SIGNATURE|SELF_SIGNED|ALTNAME/.test(code));
}
