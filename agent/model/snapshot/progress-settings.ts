import { posix } from "node:path";
import type { V1Container, V1Pod, V1VolumeMount } from "@kubernetes/client-node";
import { deepEquals } from "bun";
import { PROGRESS_FILE_ANNOTATION, PROGRESS_FROM_ANNOTATION, STALL_AFTER_ANNOTATION } from "../../../proto/names.ts";
import type { PodSnapshot, VolumePath } from "../../../proto/snapshot.ts";
import { parseDuration } from "../../base/units.ts";
import type { Description } from "../engine.ts";
import { locateInMounts } from "./folders.ts";

const MAX_PATH_LENGTH = 1024;
const MAX_DEPTH = 16;

type ProgressSettings = Pick<
  PodSnapshot,
  "progressFile" | "progressFromLog" | "stallAfterMs" | "badAnnotation" | "lacksProgressSource"
>;

/** Where a pod's progress is, and for how long it may stand still. */
export function progressSettings(pod: V1Pod, engine: Description): ProgressSettings {
  const annotations = pod.metadata?.annotations ?? {};
  const all = [...(pod.spec?.containers ?? []), ...(pod.spec?.initContainers ?? [])];
  const containers = [...(pod.spec?.containers.filter((c) => engine.roleOf(c) === "main") ?? []), ...all];
  const find = (pathIn: (container: V1Container) => string | undefined): VolumePath | undefined =>
    containers
      .values()
      .map((container) => locate(pod, container, pathIn(container)))
      .find(Boolean);

  const asked = annotations[PROGRESS_FILE_ANNOTATION]?.trim();
  const engines = engine.progressPath && find(engine.progressPath);
  const file = asked === undefined ? engines : find(() => asked);
  const stallAfter = annotations[STALL_AFTER_ANNOTATION];
  const stallAfterMs = parseDuration(stallAfter ?? "") || undefined;
  const from = annotations[PROGRESS_FROM_ANNOTATION]?.trim().toLowerCase();
  const progressFromLog = from === "log" ? true : from === "file" ? false : undefined;
  const faults = [
    !file && asked !== undefined && "progress-file",
    from !== undefined && progressFromLog === undefined && "progress-from",
    stallAfter !== undefined && !stallAfterMs && "stall-after",
  ] as const;
  const hasSource = file || engine.progressPath || progressFromLog;
  return {
    progressFile: file && deepEquals(file, engines) ? { ...file, ...engine.ownFileTraits } : file,
    progressFromLog,
    stallAfterMs,
    badAnnotation: faults.find((fault) => fault !== false),
    lacksProgressSource: (stallAfterMs !== undefined && !hasSource) || undefined,
  };
}

/** Maps a path in a container through its deepest mount, which must be of an emptyDir. */
function locate(pod: V1Pod, container: V1Container, given: string | undefined): VolumePath | undefined {
  if (!given || given.length > MAX_PATH_LENGTH || /\p{Cc}/u.test(given)) return undefined;
  const base = given.startsWith("/") ? "/" : container.workingDir;
  if (!base) return undefined;
  const { mount, below = "" } = locateInMounts(container, posix.join("/", base, given)) ?? {};
  if (!mount || !pod.spec?.volumes?.some(({ name, emptyDir }) => name === mount.name && emptyDir)) return undefined;
  const subPath = subPathOf(pod, container, mount);
  if (subPath === undefined) return undefined;
  const path = [...partsOf(subPath), ...partsOf(below)];
  return path.length > 0 && path.length <= MAX_DEPTH && !path.includes("..") ? { volume: mount.name, path } : undefined;
}

/** The path is journalled and an environment value must not be, so only the pod's own names are filled in. */
function subPathOf(pod: V1Pod, container: V1Container, mount: V1VolumeMount): string | undefined {
  if (!mount.subPathExpr) return mount.subPath ?? "";
  const { name, namespace, uid } = pod.metadata ?? {};
  const fields = new Map(
    Object.entries({ "metadata.name": name, "metadata.namespace": namespace, "metadata.uid": uid }),
  );
  const path = mount.subPathExpr.replace(/\$\(([^)]*)\)/g, (whole, variable: string) => {
    const source = container.env?.findLast((entry) => entry.name === variable)?.valueFrom?.fieldRef?.fieldPath;
    return fields.get(source ?? "") ?? whole;
  });
  return path.includes("$(") ? undefined : path;
}

function partsOf(path: string): string[] {
  return path.split("/").filter((part) => part !== "" && part !== ".");
}
