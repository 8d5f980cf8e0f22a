import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const defaultVersion = "1.34.3";
export const oldestVersion = "1.23.6";
export const nodeName = "node-1";
export const nodeIp = "10.244.0.1";
export const serviceIp = "10.96.0.1";
export const kubeletDir = "/var/lib/kubelet";
export const cgroupDir = "/sys/fs/cgroup";

export const cacheDir = resolve(
  process.env.STEPWARDEN_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "stepwarden"),
);
export const clustersDir = join(cacheDir, "clusters");

export function clusterDir(name: string): string {
  if (!/^[a-z0-9][a-z0-9-]{0,31}$/.test(name)) {
    throw new Error(`"${name}" is no cluster name: use up to 32 lower-case letters, digits and dashes`);
  }
  return join(clustersDir, name);
}

export const minorOf = (version: string): number => Number(version.split(".")[1]);

export function whyNoCluster(): string | undefined {
  if (process.platform !== "linux") return `the test cluster needs Linux, and this is ${process.platform}`;
  if (process.getuid?.() !== 0) return "the test cluster needs root, to make namespaces and cgroups";
  return undefined;
}
