import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { DiskLimit } from "../../../proto/snapshot.ts";
import { parseSize } from "../../base/units.ts";
import { EPHEMERAL_STORAGE } from "../disk.ts";
import { addUpContainers } from "../pod-request.ts";

/** The sizeLimit of a memory volume is not among them, since a write past it is refused and evicts nobody. */
export function findDiskLimits({ spec }: V1Pod): DiskLimit[] | undefined {
  const volumes = (spec?.volumes ?? []).map(({ name, emptyDir }) => ({
    volume: name,
    bytes: (!emptyDir?.medium && parseSize(emptyDir?.sizeLimit ?? "")) || 0,
  }));
  // A container without a limit adds nothing, though what it writes is counted.
  const limitOf = ({ resources }: V1Container): number => parseSize(resources?.limits?.[EPHEMERAL_STORAGE] ?? "") ?? 0;
  const limits = [{ bytes: spec ? addUpContainers(spec, limitOf) : 0 }, ...volumes].filter(({ bytes }) => bytes > 0);
  return limits.length > 0 ? limits : undefined;
}
