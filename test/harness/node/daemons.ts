import { join } from "node:path";
import { minorOf, nodeIp } from "./layout.ts";

export type Daemon = "relay" | "etcd" | "containerd" | "apiserver" | "controller-manager" | "scheduler" | "kubelet";

const etcdUrl = "http://127.0.0.1:2379";

/** Without the two that judge nodes, a test may stop the kubelet or bind pods to a node that does not exist. */
const unusedControllers = [
  ...["nodelifecycle", "podgc", "horizontalpodautoscaling", "endpoint", "endpointslice", "endpointslicemirroring"],
  ...["csrapproving", "csrcleaner", "csrsigning", "replicationcontroller", "persistentvolume-expander", "ttl"],
];

const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

const controlLoop = {
  kubeconfig: "admin.kubeconfig",
  "leader-elect": false,
  "secure-port": 0,
  "kube-api-qps": 200,
  "kube-api-burst": 400,
};

/** In 1.34 they are beta, and off by default. */
const mutatingPolicies = {
  "feature-gates": "MutatingAdmissionPolicy=true",
  "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
};

/** Paths are relative to the cluster's folder. */
export function daemonCommand(daemon: Daemon, version: string): string[] {
  const commands: Record<Daemon, string[]> = {
    relay: [process.execPath, join(import.meta.dir, "relay.ts")],
    etcd: [
      "etcd",
      ...flags({
        "data-dir": "/run/etcd",
        "listen-client-urls": etcdUrl,
        "advertise-client-urls": etcdUrl,
        "listen-peer-urls": "http://127.0.0.1:2380",
      }),
    ],
    containerd: ["containerd", "--config=containerd.toml"],
    apiserver: [
      "kube-apiserver",
      ...flags({
        "etcd-servers": etcdUrl,
        "advertise-address": nodeIp,
        "secure-port": 443,
        "service-cluster-ip-range": "10.96.0.0/24",
        "tls-cert-file": "pki/api.crt",
        "tls-private-key-file": "pki/api.key",
        "client-ca-file": "pki/ca.crt",
        "authorization-mode": "Node,RBAC",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "pki/tokens.key",
        "service-account-signing-key-file": "pki/tokens.key",
        "kubelet-certificate-authority": "pki/ca.crt",
        "kubelet-client-certificate": "pki/admin.crt",
        "kubelet-client-key": "pki/admin.key",
        "kubelet-preferred-address-types": "InternalIP",
        "allow-privileged": true,
        // Only the node lifecycle controller would lift that taint again.
        "disable-admission-plugins": "TaintNodesByCondition",
        "audit-policy-file": "audit-policy.json",
        "audit-log-path": "logs/audit.jsonl",
        "audit-log-maxsize": 2000,
        profiling: false,
        // With it, a watch that names no resourceVersion fails on an etcd before 3.4.31. Older Argo watches that way.
        ...(minorOf(version) >= 32 && { "feature-gates": "WatchList=false" }),
      }),
      ...(minorOf(version) >= 34 ? flags(mutatingPolicies) : []),
    ],
    "controller-manager": [
      "kube-controller-manager",
      ...flags({
        ...controlLoop,
        controllers: ["*", ...unusedControllers.map((name) => `-${name}`)].join(),
        "root-ca-file": "pki/ca.crt",
        "service-account-private-key-file": "pki/tokens.key",
        "flex-volume-plugin-dir": "/var/lib/kubelet/volume-plugins",
      }),
    ],
    scheduler: ["kube-scheduler", ...flags(controlLoop)],
    kubelet: [
      "kubelet",
      ...flags({
        config: "kubelet.json",
        kubeconfig: "node.kubeconfig",
        "node-ip": nodeIp,
        "node-labels": "node.kubernetes.io/instance-type=test.small",
        "container-runtime-endpoint": "unix:///run/containerd/containerd.sock",
        "housekeeping-interval": "50s",
        v: 2,
        ...(minorOf(version) < 24 && { "container-runtime": "remote" }),
      }),
    ],
  };
  return commands[daemon];
}
