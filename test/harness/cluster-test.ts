import { afterAll, test } from "bun:test";
import { basename } from "node:path";
import { Cluster } from "./cluster.ts";
import { defaultVersion, whyNoCluster } from "./node/layout.ts";
import { messageOf } from "./process.ts";
import { Scene } from "./scene.ts";
import { uniqueName } from "./workloads/pod.ts";

export interface ClusterTestOptions {
  /** The Kubernetes version. */
  version?: string;
  timeoutMs?: number;
  /** Gives the cluster, for a suite that sets up its own. */
  cluster?: () => Promise<Cluster>;
}

/** It includes the wait for a cluster. Each wait inside a test has a shorter limit, and a better message. */
const defaultTimeoutMs = 600_000;

const isSolo = (file: string): boolean => file.endsWith(".solo.test.ts");

/** The clusters of one test file, each found or started when a test first needs it. */
class Clusters {
  private readonly byVersion = new Map<string, Promise<Cluster>>();
  private readonly own: Cluster[] = [];

  constructor(private readonly solo: boolean) {}

  get(version: string): Promise<Cluster> {
    const cluster = this.byVersion.get(version) ?? this.find(version);
    this.byVersion.set(version, cluster);
    return cluster;
  }

  async stop(): Promise<void> {
    this.byVersion.clear();
    await Promise.all(this.own.splice(0).map((cluster) => cluster.down()));
  }

  private async find(version: string): Promise<Cluster> {
    const variable = this.solo ? "STEPWARDEN_SOLO_CLUSTER" : "STEPWARDEN_CLUSTER";
    const named = (process.env[variable] ?? "")
      .split(",")
      .filter(Boolean)
      .map((name) => new Cluster(name));
    const absent = named.find(({ running }) => !running);
    if (absent) throw new Error(`${variable} names "${absent.name}", and no such cluster is running`);
    const found = named.find((cluster) => cluster.version === version);
    if (found) return found;
    const cluster = new Cluster(uniqueName("test"));
    this.own.push(cluster);
    return cluster.up({ version });
  }
}

const clustersOfFile = new Map<string, Clusters>();

/**
 * A test in a namespace of its own. It runs beside the file's other tests, on a cluster that other files use too.
 * In a `*.solo.test.ts` file, tests run one by one on a cluster that only that file uses.
 */
export function clusterTest(name: string, body: (t: Scene) => unknown, options: ClusterTestOptions = {}): void {
  const { version = defaultVersion, timeoutMs = defaultTimeoutMs } = options;
  const reason = whyNoCluster();
  if (reason) {
    if (process.env.CI === "true") test(name, () => Promise.reject(new Error(`CI skips no test, and ${reason}`)));
    else test.skip(`${name} (${reason})`, () => {});
    return;
  }
  const solo = isSolo(Bun.main);
  const clusters = clustersOfFile.get(Bun.main) ?? new Clusters(solo);
  if (!clustersOfFile.has(Bun.main)) afterAll(() => clusters.stop(), 120_000);
  clustersOfFile.set(Bun.main, clusters);
  const prefix = basename(Bun.main)
    .replace(/[^a-z0-9-].*/, "")
    .slice(0, 24);
  const run = async (): Promise<void> => {
    const scene = new Scene(await (options.cluster?.() ?? clusters.get(version)), uniqueName(prefix), solo);
    try {
      await body(await scene.open());
    } catch (error) {
      console.error(`--- ${name}\n${await describe(scene).catch(messageOf)}`);
      await scene.close().catch(() => {});
      throw error;
    }
    await scene.close();
  };
  (solo ? test.serial : test.concurrent)(name, run, timeoutMs);
}

async function describe({ agents, node, namespace }: Scene): Promise<string> {
  const state = await node.tryRun(["kubectl", "get", "pods,events", "--request-timeout=10s", "-n", namespace]);
  const logs = agents.map(({ name, lines }) => `${name}:\n${lines.slice(-40).join("\n")}`);
  return [state.stdout.slice(0, 6000), ...logs].join("\n");
}
