import { copyFile, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Cluster } from "../cluster.ts";
import { nodeIp } from "../node/layout.ts";
import { issueCertificate, kubeconfig } from "../node/pki.ts";
import { run } from "../process.ts";
import { images } from "../workloads/images.ts";

export const emulatedNodeName = "node-2";
export const link = { nodeIp: "10.245.0.2", gatewayIp: "10.245.0.1", podRange: "10.246.0.0/24", shellPort: 2222 };

/** Each is a handler of containerd, and has a RuntimeClass of its name. runc is the default. */
export const runtimes = ["runc", "crun"] as const;

/** The kubelet's defaults, but for what the cluster lacks: DNS and iptables. */
export const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  authentication: { x509: { clientCAFile: "/mnt/pki/ca.crt" } },
  tlsCertFile: "/mnt/pki/node-2.crt",
  tlsPrivateKeyFile: "/mnt/pki/node-2.key",
  cgroupDriver: "systemd",
  clusterDNS: ["127.0.0.1"],
  resolvConf: "",
  makeIPTablesUtilChains: false,
};

const handler = (name: string): string => `
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.${name}]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "${name}", SystemdCgroup = true }
`;

const containerdConfig = `version = 3

[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "${images.pause}"

[plugins."io.containerd.cri.v1.runtime".cni]
bin_dirs = ["/usr/lib/cni"]
${runtimes.map(handler).join("")}`;

const podNetwork = {
  cniVersion: "1.0.0",
  name: "pods",
  plugins: [{ type: "bridge", isDefaultGateway: true, ipam: { type: "host-local", subnet: link.podRange } }],
};

/** Writes the disk that boot.sh runs from. The node gets the first node's `tags`, and no other image. */
export async function writeSeedDisk(cluster: Cluster, tags: string[]): Promise<string> {
  const [dir, disk] = [join(cluster.dir, "seed"), join(cluster.dir, "seed.disk")];
  await mkdir(join(dir, "pki"), { recursive: true });
  await issueCertificate(
    cluster.dir,
    "node-2",
    `/O=system:nodes/CN=system:node:${emulatedNodeName}`,
    `IP:${link.nodeIp}`,
  );
  for (const file of ["pki/ca.crt", "pki/node-2.crt", "pki/node-2.key"]) {
    await copyFile(join(cluster.dir, file), join(dir, file));
  }
  await copyFile(join(cluster.dir, "bin/kubelet"), join(dir, "kubelet"));
  await copyFile(join(import.meta.dir, "boot.sh"), join(dir, "boot.sh"));
  await cluster.node.ctr("images", "export", join(dir, "images.tar"), ...tags);

  const user = { "client-certificate": kubeletConfig.tlsCertFile, "client-key": kubeletConfig.tlsPrivateKeyFile };
  const files = {
    variables: `node_name=${emulatedNodeName} node_ip=${link.nodeIp} gateway_ip=${link.gatewayIp} shell_port=${link.shellPort}`,
    kubeconfig: kubeconfig("/mnt", user, `https://${nodeIp}`),
    "kubelet.json": JSON.stringify(kubeletConfig),
    "containerd.toml": containerdConfig,
    "pods.conflist": JSON.stringify(podNetwork),
  };
  await Promise.all(Object.entries(files).map(([name, text]) => Bun.write(join(dir, name), text)));
  await run(["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", dir, disk, "1G"]);
  await rm(dir, { recursive: true });
  return disk;
}
