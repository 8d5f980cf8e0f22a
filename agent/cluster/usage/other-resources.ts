import type { OtherResources } from "../../../proto/snapshot.ts";
import type { Templates } from "../../runs/templates.ts";
import { idOf } from "../../sizing/totals.ts";
import type { StepPod } from "./step-pods.ts";

/** By `idOf`, what each container asked for in its latest run besides memory and CPU. Totals hold only numbers. */
export function collectOtherResources(pods: StepPod[], templates: Templates): Map<string, OtherResources | undefined> {
  const found = new Map<string, OtherResources | undefined>();
  for (const pod of pods.toSorted((a, b) => a.beganMs - b.beganMs)) {
    if (typeof pod.usage === "string") continue;
    const { key } = templates.identify(pod);
    for (const { name, otherResources } of pod.usage.containers)
      found.set(idOf({ ...key, container: name }), otherResources);
  }
  return found;
}
