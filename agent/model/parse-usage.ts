import * as v from "valibot";
import type { NamedRun } from "../../proto/engines.ts";
import { COMPLAINT_KINDS, KNOWN_FOLDERS, PATH_STARTS } from "../../proto/log-end.ts";
import { TIES } from "../../proto/snapshot.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { parseAnnotation } from "../base/annotation.ts";

const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
/** A figure that makes no sense is unknown. */
const figure = v.fallback(v.optional(amount), undefined);
const name = v.pipe(v.string(), v.maxLength(1024));
const resources = v.optional(v.object({ memoryBytes: v.optional(amount), cpuCores: v.optional(amount) }), {});
const owner = v.fallback(v.optional(v.object({ kind: name, name, uid: v.optional(name, "") })), undefined);
const run = v.object({ engine: name, name, step: v.optional(name) });
const exit = v.object({ container: name, code: v.number(), reason: v.optional(name) });
const totals = { peakWithCacheBytes: figure, cpuSeconds: figure };

const orAbsent = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const volume = { name, bytes: amount };
const disk = {
  diskPeakBytes: figure,
  lowerBounds: orAbsent(v.array(v.string())),
  diskShares: orAbsent(v.object({ largestVolume: orAbsent(v.object(volume)), engineBytes: figure, logBytes: figure })),
  diskLimitBytes: figure,
  diskEviction: orAbsent(v.object({ cause: name, name: v.optional(name), limit: v.optional(name) })),
  fullVolumes: orAbsent(v.array(v.object({ ...volume, stayedFull: orAbsent(v.literal(true)) }))),
};

const quantities = v.record(name, name);
const claims = v.array(v.object({ name, request: v.optional(name) }));
const otherResources = v.object({ requests: quantities, limits: quantities, claims: v.optional(claims) });

const flag = orAbsent(v.literal(true));
const place = v.object({
  ...{ start: v.picklist(PATH_STARTS), mount: v.optional(amount), folder: v.optional(v.picklist(KNOWN_FOLDERS)) },
  ...{ madeFor: v.optional(v.array(name)), isScript: flag },
});
const logEnd = v.object({
  complaint: orAbsent(v.object({ kind: v.picklist(COMPLAINT_KINDS), isLast: v.boolean(), place: v.optional(place) })),
  engineError: orAbsent(v.pipe(v.string(), v.regex(/^[a-z-]{1,32}$/))),
  isEmpty: flag,
});

const container = v.object({
  name,
  role: v.picklist(["init", "main", "helper", "sidecar", "native-sidecar"]),
  seconds: figure,
  samples: v.fallback(amount, 0),
  ...totals,
  peakBytes: figure,
  peakCores: figure,
  throttledShare: v.fallback(v.optional(v.pipe(amount, v.maxValue(1))), undefined),
  cpuWaitSeconds: figure,
  diskWaitSeconds: figure,
  memoryWaitSeconds: figure,
  raisedToBytes: figure,
  filledRaise: flag,
  logEnd: orAbsent(logEnd),
  turnSeconds: figure,
  burstCores: figure,
  leftBytes: figure,
  hitLimitBytes: figure,
  ties: v.fallback(v.optional(v.array(v.picklist(TIES))), undefined),
  readBytes: figure,
  writtenBytes: figure,
  lowerBounds: v.optional(v.array(v.string())),
  oomKilled: v.optional(
    v.pipe(
      v.boolean(),
      v.transform((isKilled) => isKilled || undefined),
    ),
  ),
  requests: resources,
  limits: resources,
  otherResources: v.fallback(v.optional(otherResources), undefined),
});

const usage = v.object({
  version: v.literal(1),
  containers: v.pipe(
    v.array(v.fallback(v.optional(container), undefined)),
    v.filterItems((item) => item !== undefined),
  ),
  pod: v.fallback(v.object({ ...totals, ...disk }), {}),
  template: name,
  step: name,
  templateSource: v.fallback(v.optional(v.picklist(["annotation", "engine"])), undefined),
  podResources: v.optional(v.object({ requests: resources, limits: resources })),
  node: orAbsent(v.object({ ...resources.wrapped.entries, diskBytes: figure })),
  nodeType: v.fallback(v.optional(name), undefined),
  owner,
  parent: owner,
  run: v.fallback(v.optional(run), undefined),
  exit: v.fallback(v.optional(exit), undefined),
  succeeded: v.fallback(v.boolean(), false),
});

/** A container that does not fit is left out. */
export function parsePodUsage(json: string | undefined): PodUsage | undefined {
  return parseAnnotation(usage, json) as PodUsage | undefined;
}

export function parseNamedRun(json: string | undefined): NamedRun | undefined {
  return parseAnnotation(run, json);
}
