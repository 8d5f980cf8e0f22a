import { posix } from "node:path";
import type { V1Container, V1Pod, V1VolumeMount } from "@kubernetes/client-node";
import type { Folders } from "../../../proto/log-end.ts";
import { findMount, type Mount } from "../setup.ts";

interface MountedPath {
  mount: V1VolumeMount;
  below: string;
}

/** Each is asked for once for every mount of every container, and an engine may give each step a mount for every other. */
const workingDirPlaces = new WeakMap<V1Container, MountedPath | undefined>();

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
export function findWorkingDir(container: V1Container, mount: V1VolumeMount): Mount["workingDirs"] {
  const place = workingDirPlaces.getOrInsertComputed(container, locateWorkingDir);
  if (place?.mount.name !== mount.name || place.mount.subPath !== mount.subPath || !place.below) return [];
  return [{ path: posix.join(normalize(mount.mountPath), place.below), container: container.name }];
}

function locateWorkingDir(container: V1Container): MountedPath | undefined {
  return container.workingDir ? locateInMounts(container, container.workingDir) : undefined;
}

export function locateInMounts({ volumeMounts = [] }: V1Container, path: string): MountedPath | undefined {
  const whole = normalize(path);
  const mount = findMount(volumeMounts, whole, ({ mountPath }) => normalize(mountPath));
  return mount && { mount, below: posix.relative(normalize(mount.mountPath), whole) };
}
