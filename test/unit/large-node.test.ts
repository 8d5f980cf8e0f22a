import { expect, test } from "bun:test";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { memoryMiB } from "../bench/usage.ts";
import { spawnCli } from "./journal/cli.ts";
import { scratchFolders } from "./journal/recorder.ts";
import { objectStore, serveApi } from "./mock-api.ts";
import { ended, podObject } from "./rules/objects.ts";

const folder = scratchFolders();

async function peakMiB(podBytes) {
  const dir = folder();
  mkdirSync(join(dir, "pods"));
  const containers = [ended("main", 0, "Completed", { args: ["x".repeat(podBytes)] })];
  const pods = Array.from({ length: 500 }, (_, n) => podObject({ phase: "Succeeded", containers }, undefined, `u${n}`));
  const store = objectStore({ pods, nodes: [{ metadata: { name: "n1" } }] });
  const listed = Promise.withResolvers();
  const api = await serveApi(dir, (request) => {
    if (request.url.includes("watch=true")) listed.resolve();
    return store.fetch(request);
  });
  const folders = ["--kubelet-dir", dir, "--cgroup-dir", dir, "--state-dir", dir];
  const env = { KUBECONFIG: api.kubeconfig, NODE_NAME: "n1" };
  const agent = spawnCli(["run", ...folders, "--listen", "127.0.0.1:0"], { env, stdout: "ignore" });
  try {
    await Promise.race([listed.promise, agent.exited]);
    return memoryMiB(agent.pid, "VmHWM");
  } finally {
    agent.kill("SIGKILL");
    await Promise.all([agent.exited, api.stop()]);
  }
}

test.skipIf(!Bun.which("openssl"))(
  "a list of 150 MB takes the agent far less memory than that",
  async () => expect((await peakMiB(300_000)) - (await peakMiB(1000))).toBeLessThan(75),
  120_000,
);
