import * as v from "valibot";
import { REMEDIES } from "../../proto/decision.ts";
import { CAUSE_CLASSES } from "../../proto/findings.ts";
import type { EventDetails, PodReport } from "../../proto/report.ts";
import { parseAnnotation } from "../base/annotation.ts";

const text = v.optional(v.string());
const remedy = v.optional(v.picklist(REMEDIES));
const decision = v.optional(
  v.looseObject({ verdict: v.picklist(["act", "resize", "wait", "refuse"]), why: v.string(), remedy }),
);
const amount = v.optional(v.number());
const size = v.object({
  ...{ resource: v.picklist(["memory", "disk"]), field: v.picklist(["limit", "request", "pod-limit"]) },
  ...{ bytes: v.number(), requestBytes: amount, limitBytes: amount, containers: amount },
  others: v.optional(v.object({ requestBytes: v.number(), limitBytes: v.number() })),
});
const wording = {
  ...{ summary: text, fix: text, container: text, cause: text, subject: text },
  limitBytes: v.fallback(v.optional(v.number()), undefined),
  size: v.fallback(v.optional(size), undefined),
  class: v.fallback(v.optional(v.picklist(CAUSE_CLASSES)), undefined),
};
const finding = v.looseObject({ reason: v.string(), message: v.string(), ...wording });
const findings = v.pipe(
  v.optional(v.array(v.unknown()), []),
  v.filterItems((item) => v.is(finding, item)),
  v.array(finding),
);
const names = { node: v.string(), pod: v.string(), uid: v.string(), time: v.string() };
const report = v.object({ version: v.literal(1), ...names, findings, cleared: findings, decision, ended: remedy });

export function parsePodReport(json: string | undefined): PodReport | undefined {
  return parseAnnotation(report, json) as PodReport | undefined;
}

export function parseEventDetails(json: string | undefined): EventDetails | undefined {
  return parseAnnotation(v.object({ ...wording, decision, replaced: v.optional(v.boolean()) }), json) as
    | EventDetails
    | undefined;
}
