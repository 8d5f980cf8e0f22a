import { expect } from "bun:test";
import { cause, Explainer } from "../../harness/explainer.ts";
import { clusterTest, container, untilReleased } from "../../harness/index.ts";
import { Release } from "./release.ts";

const MI = 2 ** 20;
const write = (path, mi) => `dd if=/dev/zero of=${path} bs=1M count=${mi} 2>/dev/null`;
const limited = (size) => ({ resources: { limits: { "ephemeral-storage": size } } });
const inMemory = (main = {}) => ({
  main: { ...main, volumeMounts: ["a", "b"].map((name) => ({ name, mountPath: `/${name}` })) },
  spec: { volumes: ["a", "b"].map((name) => ({ name, emptyDir: { medium: "Memory", sizeLimit: "16Mi" } })) },
});
/** Keeps what a step has left until the kernel's counters, and an agent on a starved node, have caught up with its end. */
const sidecars = [container("witness", `${untilReleased}; sleep 2`)];
/** 40Mi that count, 2Mi of them in the log, and much that does not. */
const MIXED = `mkdir -m 700 /scratch/private; cd /scratch/private; ${write("file", 38)}; ln file link; truncate -s 9G sparse
  ln -s / root; ${write("/a/in-memory", 12)}; head -c ${2 * MI} /dev/zero | tr '\\0' x; echo`;

clusterTest(
  "a step's disk peak is measured, warned of and advised on, and a full memory volume is named",
  async (t) => {
    const release = new Release(t);
    await release.apply();
    await release.agent();
    const start = async (name, options) => t.podOf(await t.job({ name, ...options }));
    const [near, roomy, shm, volume] = await Promise.all([
      start("near", { script: `${MIXED}; ${untilReleased}; rm file link`, ...inMemory(limited("48Mi")) }),
      start("roomy", { script: MIXED, sidecars, ...inMemory(limited("1Gi")) }),
      start("shm", { script: write("/dev/shm/batch", 70), sidecars }),
      start("volume", { script: `${write("/a/fits", 8)}; ${write("/b/batch", 20)}`, sidecars, ...inMemory() }),
    ]);
    expect((await t.waitForFinding(near, "DiskNearLimit")).summary).toContain("ephemeral-storage limit of 48Mi");
    await t.release(near);
    const finish = async (pod) => {
      await t.waitForContainer(pod, "main", "terminated");
      await t.release(pod);
    };
    await Promise.all([roomy, shm, volume].map(finish));
    for (const pod of [near, roomy]) {
      const { diskPeakBytes, diskShares, fullVolumes } = (await t.podUsageOf(pod)).pod;
      const sizes = [diskPeakBytes, diskShares.largestVolume.bytes].map((bytes) => Math.round(bytes / MI));
      expect([Math.abs(sizes[0] - 40) <= 2, sizes[1], fullVolumes]).toEqual([true, 38, undefined]);
    }
    expect(await t.events(roomy)).toEqual([]);
    const listFull = async (pod) => (await t.podUsageOf(pod)).pod.fullVolumes;
    expect(await Promise.all([shm, volume].map(listFull))).toEqual([
      [{ name: "/dev/shm", bytes: 64 * MI, stayedFull: true }],
      [{ name: "b", bytes: 16 * MI, stayedFull: true }],
    ]);

    const user = new Explainer(t.node, t.namespace, await release.kubeconfigWith("view"));
    await user.says("shm", { cause: cause("SharedMemoryFull", "64Mi") });
    await user.says("volume", { cause: cause("DiskFull", '"b" is full') });
    expect(await user.text("roomy")).toMatch(
      /disk peaked at 40Mi .*38Mi in volume "scratch", 2Mi of logs; the writable/,
    );
    const { stdout } = await user.run("usage");
    expect(stdout).toMatch(/^near .* disk .* 48Mi → (80|88)Mi$/m);
    expect(stdout).toMatch(/^roomy .* disk +≥?40Mi[^→\n]*1Gi$/m);
  },
);
