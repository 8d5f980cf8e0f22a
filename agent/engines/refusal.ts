import { cleanError } from "../base/text.ts";
import { parseQuantity } from "../base/units.ts";
import {
  admissionRefused,
  limitRangeViolated,
  quotaFull,
  quotaRequires,
  quotaTooSmall,
  webhookDown,
} from "../model/causes/admission.ts";
import { quote } from "../model/causes/cause.ts";
import type { Finding } from "../model/finding.ts";

const QUOTA = /exceeded quota: ([^,\s]+), requested: (\S+), used: \S+, limited: (\S+)/;
const LIMIT_RANGE =
  /(maximum|minimum) \S+ usage per (Container|Pod|PersistentVolumeClaim) is|limit to request ratio per/;
const REFUSED = /is forbidden: |admission webhook|AdmissionPolicy|failed calling webhook|" is invalid: /;

/** Reads the API server's refusal to create an object, which engines pass on inside words of their own. */
export function readRefusal(message: string | undefined, what: string = "pod"): Finding | undefined {
  if (!message || !(REFUSED.test(message) || QUOTA.test(message))) return undefined;
  return { ...(readQuota(message, what) ?? readDenial(message, what)), details: quote(message) };
}

function readDenial(message: string, what: string): Finding {
  const said = message.replace(/^.*?(is forbidden|" is invalid): |^.*?(?=admission webhook|failed calling)/s, "");
  const gist = cleanError(said, 200).replace(/\. Maybe (missing or )?invalid Task.*|\.$/, "");
  if (message.includes("failed calling webhook")) return webhookDown(what, gist);
  return (LIMIT_RANGE.test(message) ? limitRangeViolated : admissionRefused)(what, gist);
}

function readQuota(message: string, what: string): Finding | undefined {
  const [, strict, missing] = /failed quota: ([^:\s]+): must specify (.*)/.exec(message) ?? [];
  if (strict)
    return quotaRequires(what, strict, [...new Set(missing?.match(/\b(limits|requests)\.[\w-]+|\b(cpu|memory)\b/g))]);
  const [, quota, ...texts] = QUOTA.exec(message) ?? [];
  const [requested, limited] = texts.map(amountsOf);
  if (!quota || !requested || !limited) return undefined;
  const excess = [...requested].find(
    ([resource, amount]) => (parseQuantity(amount) ?? 0) > (parseQuantity(limited.get(resource) ?? "") ?? Infinity),
  );
  return excess
    ? quotaTooSmall(what, quota, excess.join("="), limited.get(excess[0]))
    : quotaFull(what, quota, [...requested.keys()]);
}

/** Reads `pods=1,requests.cpu=2`. */
function amountsOf(text: string): Map<string, string> {
  return new Map(
    [...text.matchAll(/(?:^|,)([^,=]+)=(\d+(?:\.\d+)?[a-zA-Z]*)/g)].map(([, key = "", value = ""]) => [key, value]),
  );
}
