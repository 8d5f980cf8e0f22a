import { posix } from "node:path";
import type { V1Container, V1Pod, V1VolumeMount } from "@kubernetes/client-node";
import type { Folders } from "../../../proto/log-end.ts";
import { isWithin, type Mount } from "../setup.ts";

export function findFolders({ spec }: V1Pod, { workingDir, volumeMounts = [] }: V1Container): Folders | undefined {
  if (!workingDir && volumeMounts.length === 0) return undefined;
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const mounts = volumeMounts.map((mount) => {
    const workingDirs = containers.flatMap((each) => findWorkingDir(each, mount));
    return { path: normalize(mount.mountPath), ...(workingDirs.length > 0 && { workingDirs }) };
  });
  return { ...(workingDir && { workingDir: normalize(workingDir) }), mounts };
}

export function normalize(path: string): string {
  return posix.resolve("/", path);
}

/** A container's workingDir as it is seen through `mount`, if it lies below the top of that mount. */
export function findWorkingDir(
  { name, workingDir, volumeMounts = [] }: V1Container,
  mount: V1VolumeMount,
): Mount["workingDirs"] {
  if (!workingDir) return [];
  const [own] = volumeMounts
    .filter(({ mountPath }) => isWithin(normalize(workingDir), normalize(mountPath)))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  if (own?.name !== mount.name || own.subPath !== mount.subPath) return [];
  const below = posix.relative(normalize(own.mountPath), normalize(workingDir));
  return below ? [{ path: posix.join(normalize(mount.mountPath), below), container: name }] : [];
}
