import { longId } from "../fake-node.ts";

interface Layout {
  pod(uid: string): string;
  container(uid: string, digit: string): string;
}

const escaped = (uid: string) => uid.replaceAll("-", "_");
const nested = (pod: Layout["pod"], leaf: (id: string) => string): Layout => ({
  pod,
  container: (uid, digit) => `${pod(uid)}/${leaf(longId(digit))}`,
});
const burstable = (uid: string) =>
  `/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${escaped(uid)}.slice`;
const containerd = (id: string) => `cri-containerd-${id}.scope`;

export const cgroupfs = nested((uid) => `/kubepods/burstable/pod${uid}`, String);

export const layouts: Record<string, Layout> = {
  cgroupfs,
  "cgroupfs, Guaranteed": nested((uid) => `/kubepods/pod${uid}`, String),
  "cgroupfs, CRI-O": nested(cgroupfs.pod, (id) => `crio-${id}`),
  "systemd, containerd": nested(burstable, containerd),
  "systemd, Guaranteed": nested((uid) => `/kubepods.slice/kubepods-pod${escaped(uid)}.slice`, containerd),
  "systemd, CRI-O": nested(burstable, (id) => `crio-${id}.scope`),
  "systemd, Docker": nested(burstable, (id) => `docker-${id}.scope`),
  kind: nested(
    (uid) =>
      `/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-pod${escaped(uid)}.slice`,
    containerd,
  ),
  LXC: nested((uid) => `/lxc.payload.node-1${burstable(uid)}`, containerd),
  "mismatched drivers": {
    pod: burstable,
    container: (uid, digit) =>
      `/system.slice/containerd.service/kubepods-burstable-pod${escaped(uid)}.slice:cri-containerd:${longId(digit)}`,
  },
};
