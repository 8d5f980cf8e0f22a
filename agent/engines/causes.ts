import { cleanError } from "../base/text.ts";
import { parseQuantity } from "../base/units.ts";
import type { Cause } from "../model/run.ts";

/** Causes that every engine has. */

const LONGEST_QUOTE = 600;
const QUOTA = /exceeded quota: ([^,\s]+), requested: (\S+), used: \S+, limited: (\S+)/;
const LIMIT_RANGE =
  /(maximum|minimum) \S+ usage per (Container|Pod|PersistentVolumeClaim) is|limit to request ratio per/;
const REFUSED = /is forbidden: |admission webhook|AdmissionPolicy|failed calling webhook|" is invalid: /;

/** Another program's words, fit to show as evidence. */
export function quote(text: string | undefined): string[] {
  return text ? [cleanError(text, LONGEST_QUOTE)] : [];
}

export function timedOut(summary: string, setting: string): Cause {
  return {
    reason: "TimedOut",
    summary,
    fix: `Find out what took the time. If the work needs longer, raise ${setting}.`,
  };
}

export function stopped(summary: string): Cause {
  return { reason: "Stopped", summary, fix: "Find out who stopped it, and why, before you run it again." };
}

/** `resume` is what lets it go on. A queue such as Kueue holds runs in this way, and must not be overruled. */
export function suspended(summary: string, resume: string): Cause {
  const fix = `Ask whoever suspended it; a queue that did so resumes it by itself. To let it go on, ${resume}.`;
  return { reason: "Suspended", summary, fix };
}

export function retryBackoff(sinceMs: number | undefined): Cause {
  return { reason: "RetryBackoff", summary: "an attempt has failed, and the next follows after a pause.", sinceMs };
}

/** Reads the API server's refusal to create an object, which engines pass on inside words of their own. */
export function readRefusal(message: string | undefined, what: string = "pod"): Cause | undefined {
  if (!message || !(REFUSED.test(message) || QUOTA.test(message))) return undefined;
  const details = quote(message);
  const [, quota, requested = "", limited = ""] = QUOTA.exec(message) ?? [];
  if (quota) return { ...quotaCause(quota, amountsOf(requested), amountsOf(limited), what), details };
  const refused = (reason: string, why: string, fix: string): Cause => ({
    reason,
    summary: `no ${what} can be created: ${why}`,
    details,
    fix,
    isStuck: true,
  });
  const [, strict, missing] = /failed quota: ([^:\s]+): must specify (.*)/.exec(message) ?? [];
  if (strict) {
    const names = [...new Set(missing?.match(/\b(limits|requests)\.[\w-]+|\b(cpu|memory)\b/g))].join(", ");
    const fix =
      "Set that on every container, the engine's own included, or give the namespace defaults in a LimitRange.";
    return refused("QuotaExceeded", `ResourceQuota "${strict}" requires ${names}.`, fix);
  }
  const gist = cleanError(
    message.replace(/^.*?(is forbidden|" is invalid): |^.*?(?=admission webhook|failed calling)/s, ""),
    200,
  );
  const why = `${gist.replace(/\. Maybe (missing or )?invalid Task.*|\.$/, "")}.`;
  if (LIMIT_RANGE.test(message)) {
    const fix =
      "Ask the LimitRange's owner for a wider one, or bring the step's resources within it if the step can do with that.";
    return refused("LimitRangeViolated", `a LimitRange forbids it: ${why}`, fix);
  }
  return refused(
    "AdmissionRefused",
    why,
    "Correct what the refusal names, or ask whoever runs that policy or webhook.",
  );
}

function quotaCause(name: string, requested: Map<string, string>, limited: Map<string, string>, what: string): Cause {
  const excess = [...requested].find(
    ([resource, amount]) => (parseQuantity(amount) ?? 0) > (parseQuantity(limited.get(resource) ?? "") ?? Infinity),
  );
  if (!excess) {
    return {
      reason: "QuotaExceeded",
      summary: `no ${what} can be created while ResourceQuota "${name}" is full (${[...requested.keys()].join(", ")}).`,
      fix: "Wait for other work in the namespace to end, or ask the quota's owner for more.",
    };
  }
  const [resource, amount] = excess;
  return {
    reason: "QuotaExceeded",
    summary: `no ${what} can be created: it needs ${resource}=${amount}, and ResourceQuota "${name}" allows ${limited.get(resource)} in all.`,
    fix: "Ask the quota's owner for more, or request less if the step can do with less.",
    isStuck: true,
  };
}

/** Reads `pods=1,requests.cpu=2`. */
function amountsOf(text: string): Map<string, string> {
  return new Map(
    [...text.matchAll(/([^,=]+)=(\d+(?:\.\d+)?[a-zA-Z]*)/g)].map(([, key = "", value = ""]) => [key, value]),
  );
}
