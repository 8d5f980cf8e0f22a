import { expect, onTestFinished, test } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { engineOf, snapshotOf } from "../../../agent/engines/catalog.ts";
import { readEntrypointError } from "../../../agent/engines/tekton/entrypoint-errors.ts";
import { readLogEnd } from "../../../agent/model/log/log-end.ts";
import { findFolders } from "../../../agent/model/snapshot/folders.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import "../../../agent/node/sources/logs/log-ends.ts";
import { UsageReader } from "../../../agent/node/sources/usage/usage-reader.ts";
import { exited, meta, pod, waiting } from "../explain/objects.ts";
import { fakeSinks, stateOf } from "../live/fake-sinks.ts";

const FULL = "OSError: [Errno 28] No space left on device: '/data/s3cr3t.csv'";

/** What the agent sends for a step that ends before it is measured, and whose log is removed just after. */
async function report(line, { code = 1, annotations = {}, config = {} } = {}) {
  const podLogsDir = mkdtempSync(join(tmpdir(), "logs-"));
  const remove = () => rmSync(podLogsDir, { recursive: true, force: true });
  onTestFinished(remove);
  mkdirSync(join(podLogsDir, "ci_p_p/main"), { recursive: true });
  writeFileSync(join(podLogsDir, "ci_p_p/main/0.log"), `2030-01-01T00:00:00Z stderr F ${line}\n`);
  const { sinks, clock, calls } = fakeSinks();
  const cgroups = { podFolder: () => undefined, watchContainers: () => () => {}, subscribeToKills() {} };
  const reader = new UsageReader(
    { config: await parseConfig(config), cgroups, sinks, podLogsDir, remembered() {}, observe() {} },
    { all() {}, nodeHugeBytes: () => 0 },
  );
  const state = stateOf("p");
  const see = (phase, main) => {
    const spec = { containers: [{ name: "main", volumeMounts: [{ name: "v", mountPath: "/data" }] }] };
    const metadata = meta("p", undefined, { labels: { "stepwarden/watch": "true" }, annotations });
    reader.review(Object.assign(state, { pod: snapshotOf(pod(metadata, phase, { main }, { spec })) }));
  };
  see("Pending", waiting("ContainerCreating"));
  see(code ? "Failed" : "Succeeded", { terminated: { ...exited(code).terminated, containerID: "containerd://a" } });
  await Bun.sleep(5);
  remove();
  await clock.advanceAsync(5000);
  reader.stop();
  return calls;
}

test("the usage of a failed step says what its log ends on, and holds none of its text", async () => {
  const calls = await report(FULL);
  expect(calls.map(({ verb }) => verb)).toEqual(["patch", "create"]);
  expect(JSON.parse(calls[0].body.metadata.annotations["stepwarden/usage"]).containers[0].logEnd).toEqual({
    complaint: { kind: "no-space", isLast: true, place: { start: "root", mount: 0 } },
  });
  expect(JSON.stringify(calls)).not.toContain("s3cr3t");
});

test.each([
  ["succeeds", { code: 0 }],
  ["is stopped", { code: 143 }],
  ["refuses", { annotations: { "stepwarden/keep-logs": "false" } }],
  ["has a policy that refuses", { config: { policies: [{ namespaces: ["ci"], history: { logs: false } }] } }],
  ["runs where logs are not read", { config: { readPodLogs: false } }],
])("nothing is passed on of a step that %s", async (_, options) => {
  expect(await report(FULL, options)).toEqual([]);
});

test("what an engine adds to a log does not hide the complaint before it", () => {
  const lines = ["touch: /x: Read-only file system", 'time="0" level=info msg="sub-process exited" argo=true'];
  const isLast = (engine) => readLogEnd(lines, undefined, engineOf({ engine })).complaint.isLast;
  expect([isLast("argo"), isLast("job")]).toEqual([true, false]);
});

test.each([
  ['Error executing command: exec: "mk": executable file not found in $PATH', { command: ["mk"] }],
  ["Error executing command: fork/exec /bin/mk: no such file or directory", { command: ["/bin/mk"] }],
  ["Error executing command: fork/exec /bin/mk: permission denied", { command: ["/bin/mk"] }],
  ["Error executing command: fork/exec /tekton/scripts/s: no such file or directory", { script: "#!/bin/zsh\n" }],
  ["Error while writing message: Termination message is above max allowed size 4096", {}],
  ["Error while substituting step results: $(steps.a.results.b)", { args: ["$(steps.a.results.b)"] }],
])("the agent's name for Tekton's %j gives the cause that the log does", (said, spec) => {
  const log = [`2030/01/01 00:00:00 ${said}`];
  const { engineError } = readLogEnd(log, undefined, engineOf({ engine: "tekton" }));
  const { key } = readEntrypointError(log, undefined, { name: "s", ...spec });
  expect(readEntrypointError([], engineError, { name: "s", ...spec }).key).toBe(key);
});

test("the mounts of a pod's containers are read a few times each, however many there are", () => {
  let reads = 0;
  const mount = (name) => ({
    name,
    get mountPath() {
      reads += 1;
      return `/${name}`;
    },
  });
  const names = Array.from({ length: 30 }, (_, index) => `s${index}`);
  const containers = names.map((name) => ({ name, workingDir: `/${name}/src`, volumeMounts: names.map(mount) }));
  const folders = containers.map((container) => findFolders({ spec: { containers } }, container));
  expect(folders[0].mounts[7]).toEqual({ path: "/s7", workingDirs: [{ path: "/s7/src", container: "s7" }] });
  expect(reads).toBeLessThan(5 * 30 * 30);
});

test("a workingDir lies in the deepest mount, however the mounts' paths are spelled", () => {
  const volumeMounts = [
    { name: "outer", mountPath: "/work/./././" },
    { name: "inner", mountPath: "/work/a" },
  ];
  const container = { name: "main", workingDir: "/work/a/src", volumeMounts };
  expect(findFolders({ spec: { containers: [container] } }, container).mounts).toEqual([
    { path: "/work" },
    { path: "/work/a", workingDirs: [{ path: "/work/a/src", container: "main" }] },
  ]);
});
