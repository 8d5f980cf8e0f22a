import { PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import type { Json, Scene } from "../../harness/index.ts";

export const quick = { config: { progress: { interval: "1s" } } };

export const progressOf = (pod: Json) => pod.metadata.annotations[PROGRESS_ANNOTATION];

export const shows = (t: Scene, pod: Json, value: string) =>
  t.api.waitFor(pod, (now) => progressOf(now) === value, { what: `progress ${value}` });

export const invalid = (t: Scene, pod: Json, cause: string) =>
  t.waitForFinding(pod, (finding) => finding.reason === "ProgressInvalid" && finding.cause === cause);
