import { cause, discloseAll, discloseFirst, WITHHELD } from "./cause.ts";

/** Why the API server refuses to create an object. `what` is its kind, such as "pod". */

export const quotaFull = cause(
  "QuotaExceeded/full",
  "resources",
  (what: string, quota: string, names: string[]) => ({
    summary: `no ${what} can be created while ResourceQuota "${quota}" is full (${names.join(", ")}).`,
    fix: "Wait for other work in the namespace to end, or ask the quota's owner for more.",
  }),
  discloseAll,
);

export const quotaTooSmall = cause(
  "QuotaExceeded/too-small",
  "resources",
  (what: string, quota: string, needed: string, allowed: string | undefined) => ({
    summary: `no ${what} can be created: it needs ${needed}, and ResourceQuota "${quota}" allows ${allowed} in all.`,
    fix: "Ask the quota's owner for more, or request less if the step can do with less.",
    isStuck: true,
  }),
  // A parameter can set the amount.
  ([what, quota, needed, allowed]) => [what, quota, needed.replace(/[^=]*$/, WITHHELD), allowed],
);

export const quotaRequires = cause(
  "QuotaExceeded/unset",
  "definition",
  (what: string, quota: string, names: string[]) => ({
    summary: `no ${what} can be created: ResourceQuota "${quota}" requires ${names.join(", ")}.`,
    fix: "Set that on every container, the engine's own included, or give the namespace defaults in a LimitRange.",
    isStuck: true,
  }),
  discloseAll,
);

export const limitRangeViolated = cause(
  "LimitRangeViolated",
  "resources",
  (what: string, said: string) => ({
    summary: `no ${what} can be created: a LimitRange forbids it: ${said}.`,
    fix: "Ask the LimitRange's owner for a wider one, or bring the step's resources within it if the step can do with that.",
    isStuck: true,
  }),
  discloseFirst,
);

export const admissionRefused = cause(
  "AdmissionRefused",
  "definition",
  (what: string, said: string) => ({
    summary: `no ${what} can be created: ${said}.`,
    fix: "Correct what the refusal names, or ask whoever runs that policy or webhook.",
    isStuck: true,
  }),
  discloseFirst,
);

export const creationFailed = cause(
  "AdmissionRefused/unknown",
  "infrastructure",
  (what: string) => ({
    summary: `no ${what} can be created.`,
  }),
  discloseFirst,
);

export const webhookDown = cause(
  "AdmissionRefused/webhook-down",
  "infrastructure",
  (what: string, said: string) => ({
    summary: `no ${what} can be created: ${said}.`,
    fix: "Ask whoever runs that webhook to bring it back.",
    isStuck: true,
  }),
  discloseFirst,
);
