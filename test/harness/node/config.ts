import { join } from "node:path";
import { images } from "../workloads/images.ts";
import { isCgroupV2 } from "./cgroups.ts";
import { minorOf } from "./layout.ts";
import { kubeconfig } from "./pki.ts";

function kubeletConfig(dir: string, version: string): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { x509: { clientCAFile: join(dir, "pki/ca.crt") } },
    tlsCertFile: join(dir, "pki/api.crt"),
    tlsPrivateKeyFile: join(dir, "pki/api.key"),
    cgroupDriver: "cgroupfs",
    maxPods: 250,
    clusterDNS: ["127.0.0.1"],
    resolvConf: "",
    makeIPTablesUtilChains: false,
    failSwapOn: false,
    oomScoreAdj: 0,
    // However full the host's disk is, the kubelet must neither evict pods nor drop images that cannot be pulled again.
    evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
    imageGCHighThresholdPercent: 100,
    volumePluginDir: "/var/lib/kubelet/volume-plugins",
    kubeAPIQPS: 200,
    kubeAPIBurst: 400,
    eventRecordQPS: 200,
    eventBurst: 400,
    // On v2 the kernel otherwise kills a whole container for one process's OOM. Before 1.28 it never does.
    ...(isCgroupV2() && minorOf(version) >= 32 && { singleProcessOOMKill: true }),
    ...(!isCgroupV2() && minorOf(version) >= 35 && { failCgroupV1: false }),
  };
}

const containerdConfig = (dir: string): string => `version = 2

[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${images.pause}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
stats_collect_period = 60

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = ${JSON.stringify(join(dir, "registries"))}

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${JSON.stringify(join(dir, "cni/bin"))}
conf_dir = ${JSON.stringify(join(dir, "cni/conf"))}
`;

/** The control plane uses certificates, so this logs the agents under test and little else. */
const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }, { level: "None" }],
};

export async function writeConfig(dir: string, version: string): Promise<void> {
  const withCertificate = (name: string): string =>
    kubeconfig(dir, {
      "client-certificate": join(dir, `pki/${name}.crt`),
      "client-key": join(dir, `pki/${name}.key`),
    });
  const files = {
    version,
    "admin.kubeconfig": withCertificate("admin"),
    "node.kubeconfig": withCertificate("node"),
    "kubelet.json": JSON.stringify(kubeletConfig(dir, version)),
    "containerd.toml": containerdConfig(dir),
    "audit-policy.json": JSON.stringify(auditPolicy),
  };
  await Promise.all(Object.entries(files).map(([name, text]) => Bun.write(join(dir, name), text)));
}
