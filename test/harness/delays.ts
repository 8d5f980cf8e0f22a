import { expect } from "bun:test";
import { join } from "node:path";
import type { Json } from "./api.ts";
import { linesOf } from "./process.ts";
import { startRegistry } from "./registry.ts";
import type { Scene } from "./scene.ts";
import { eventually } from "./wait.ts";
import { createLabelledPod } from "./workloads/pod.ts";

/** Delays of known length, for tests of where a run's time went. */

/** Gives the name of a copy of busybox whose pull takes so much longer. The kubelet pulls nothing else meanwhile. */
export async function slowImage(t: Scene, seconds: number): Promise<string> {
  const { cluster, node } = t;
  const registry = await startRegistry(t);
  await registry.push(`${registry.host}/slow:1`);
  const script = join(import.meta.dir, "node/slow-registry.ts");
  const proxy = node.spawn([process.execPath, script, registry.host, `${seconds * 1000}`], { cwd: cluster.dir });
  t.defer(() => proxy.kill("SIGKILL"));
  const { value: port } = await linesOf(proxy.stdout).next();
  const host = registry.host.replace(/\d+$/, port.match(/\d+(?=\D*$)/)[0]);
  await Bun.write(join(cluster.dir, "registries", host, "ca.crt"), Bun.file(join(cluster.dir, "pki/ca.crt")));
  return `${host}/slow:1`;
}

/** Takes up the node's memory, so that a pod with these `resources` must wait. */
export async function fillNode(t: Scene) {
  const [{ status }] = await t.cluster.api.list("Node");
  const resources = { requests: { memory: `${Math.round(Number.parseInt(status.allocatable.memory, 10) * 0.6)}Ki` } };
  const hog = await createLabelledPod(t.api, { main: { resources } });
  await t.waitForPhase(hog, "Running");
  const isRefused = ({ status }: Json) => status.conditions?.some(({ reason }: Json) => reason === "Unschedulable");
  return {
    resources,
    /** Makes room once a pod has waited so long, and resolves to how long it really did. */
    async clearAfter(seconds: number): Promise<number> {
      const { metadata } = await eventually(async () => (await t.api.list("Pod")).find(isRefused), {
        timeoutMs: 400_000,
      });
      const waitedMs = () => Date.now() - Date.parse(metadata.creationTimestamp);
      await Bun.sleep(seconds * 1000 - waitedMs());
      await t.api.delete(hog, { gracePeriodSeconds: 0 });
      return waitedMs() / 1000;
    },
  };
}

/** The seconds that a step's attempts spent in a phase, or in one detail of it. */
export function spent({ steps, history }: Json, step: string, phase: string, detail = ""): number {
  return [...steps, ...history]
    .flatMap(({ name, spans = [] }) => (name === step ? spans : []))
    .filter((span) => span.phase === phase && (span.detail ?? "").includes(detail))
    .reduce((sum, { seconds }) => sum + seconds, 0);
}

/** Each pair is what was measured and what was put in, which may differ by 10% or 2 s. */
export function expectMeasured(pairs: Record<string, [measured: number, real: number]>): void {
  const isOff = ([measured, real]: number[]) => Math.abs(measured - real) > Math.max(2, real / 10);
  expect(Object.entries(pairs).filter(([, pair]) => isOff(pair))).toEqual([]);
}

export function describeMeasured(pairs: Record<string, number[]>): string {
  return Object.entries(pairs)
    .map(([name, [measured, real]]) => `${name} ${measured} s of ${real.toFixed(1)} s`)
    .join(", ");
}

/** Checks that the critical path covers the run, and returns the share of it that has a named phase. */
export function namedShare({ timing: { seconds, phases, criticalPath } }: Json): number {
  const add = (values) => values.reduce((sum, value) => sum + value, 0);
  expect(add(Object.values(phases))).toBe(seconds);
  expect(criticalPath.map(({ start }) => start)).toEqual(
    criticalPath.map((_, index) => add(criticalPath.slice(0, index).map((part) => part.seconds))),
  );
  return 1 - (phases.unknown ?? 0) / Math.max(1, seconds);
}

export function pathOf({ timing }: Json): string[] {
  return timing.criticalPath.flatMap(({ step }) => step ?? []);
}
