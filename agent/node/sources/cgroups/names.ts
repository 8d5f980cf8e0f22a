/** The names that the kubelet and the runtimes give their cgroups, under the cgroupfs and systemd drivers. */

const [ID_DIGITS, FULL_ID_DIGITS] = [16, 64];
// A runtime on cgroupfs under a kubelet on systemd names a container `<pod slice>:<runtime>:<id>`, outside the slice.
const POD = /(?:^|-)pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})(?:\.slice)?(?::[\w-]+:([0-9a-f]{64}))?$/;
// `crio-conmon-<id>` is the runtime's monitor, not the container.
const CONTAINER = /^(?:cri-containerd-|crio-|docker-)?([0-9a-f]{64})(?:\.scope)?$/;
const POD_PARENT = /[/-]kubepods(?:[/-](?:burstable|besteffort))?(?:\.slice)?$/;

export interface CgroupOwner {
  uid: string;
  containerId?: string;
}

export function podOf(name: string): CgroupOwner | undefined {
  const [, uid, id] = POD.exec(name) ?? [];
  return uid ? { uid: uid.replaceAll("_", "-"), containerId: id?.slice(0, ID_DIGITS) } : undefined;
}

export function holdsPods(path: string): boolean {
  return POD_PARENT.test(path);
}

export function containerIdOf(name: string): string | undefined {
  return name.length < FULL_ID_DIGITS ? undefined : CONTAINER.exec(name)?.[1]?.slice(0, ID_DIGITS);
}

/** The containers that hold a cgroup, outermost first. There are several where a cluster runs inside a pod. */
export function containersAround(path: string): Required<CgroupOwner>[] {
  const names = path.split("/");
  return names.flatMap((name, index) => {
    const pod = podOf(name);
    const containerId = pod && (pod.containerId ?? containerIdOf(names[index + 1] ?? ""));
    return pod && containerId ? { uid: pod.uid, containerId } : [];
  });
}
