import { expect } from "bun:test";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseSize } from "../../agent/base/units.ts";
import { stepwarden } from "../harness/agent/agent.ts";
import type { Json } from "../harness/api.ts";
import { recordOf, startRecorder } from "../harness/recorder.ts";
import { eventually } from "../harness/wait.ts";
import { images } from "../harness/workloads/images.ts";
import { type Side, times } from "./case.ts";

/** The fields of a container that holds this much memory for a few seconds, as a map in braces holds them. */
export const holding = (mebibytes: number) =>
  `image: "${images.busybox}", command: [sh, -c, "dd if=/dev/zero bs=${mebibytes}M count=1 | (sleep 4; cat >/dev/null)"]`;

interface Pipeline {
  /** By name. The first is the one that others refer to, and must be changed even when it is given alone. */
  files: Record<string, string>;
  /** Starts a run, and resolves to it once it has succeeded. */
  run(index: number): Promise<Json>;
  /** The least that the largest pod must go on requesting. */
  heldMebibytes: number;
}

/** Runs manifests five times, deletes all but history, writes the advice into them, and runs them again. */
export async function writeAndRunAgain(
  { cluster, namespace, api, note }: Side,
  { files, run, heldMebibytes }: Pipeline,
) {
  const dir = join(cluster.dir, `manifests-${namespace}`);
  mkdirSync(dir);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const kubectl = (...args: string[]) => cluster.node.run(["kubectl", "-n", namespace, ...args]);
  const usage = async (...args: string[]) =>
    JSON.parse(await cluster.node.run([...stepwarden, "usage", "-n", namespace, "--json", ...args]));
  const apply = async () => {
    await kubectl("apply", "-f", dir);
    // The controllers read definitions from a cache.
    await Bun.sleep(2000);
  };
  /** Resolves to what each of their pods requested. */
  const runAndDelete = async (indexes: number[]) => {
    const runs = await Promise.all(indexes.map(run));
    for (const { metadata } of runs) await recordOf(api, metadata.name);
    const pods = await api.list("Pod");
    for (const each of runs) await api.delete(each);
    await eventually(async () => (await api.list("Pod")).length === 0);
    await kubectl("delete", "--raw", `/api/v1/namespaces/${namespace}/events`);
    const request = ({ resources }: Json) => (parseSize(resources.requests?.memory ?? "") ?? 0) / 2 ** 20;
    return pods.map(({ spec }: Json) => spec.containers.reduce((sum: number, each: Json) => sum + request(each), 0));
  };

  const recorder = await startRecorder(cluster, namespace);
  try {
    await apply();
    await runAndDelete(times(4, (index) => index));
    const early = await usage("-f", dir);
    note(early.omissions.map(({ reason }: Json) => reason).join("; "));
    expect(early.omissions).not.toEqual([]);
    expect(early.changed.flatMap(({ changes }: Json) => changes).filter(({ from }: Json) => from)).toEqual([]);

    const before = await runAndDelete([4]);
    const first = join(dir, Object.keys(files)[0] as string);
    const alone = await eventually(
      async () => {
        const { changed, omissions } = await usage("-f", first);
        return omissions.length === 0 ? changed : Promise.reject(JSON.stringify(omissions));
      },
      { timeoutMs: 60_000 },
    );
    const { changed, omissions } = await usage("-f", dir, "--write");
    for (const { diff } of changed) for (const line of diff.split("\n")) if (/^[-+] /.test(line)) note(line);
    expect(omissions).toEqual([]);
    expect(changed).toHaveLength(Object.keys(files).length);
    expect(changed).toContainEqual(alone[0]);
    expect(readFileSync(first, "utf8")).toContain("# a guess");
    expect(await usage("-f", dir, "--write")).toMatchObject({ changed: [], omissions: [] });

    await apply();
    const after = await runAndDelete([5]);
    note(`MiB requested by each pod: ${before.join(", ")}, then ${after.join(", ")}`);
    expect(after).toHaveLength(before.length);
    expect(Math.max(...after)).toBeWithin(heldMebibytes, Math.min(...before));
  } finally {
    await recorder.kill();
  }
}
