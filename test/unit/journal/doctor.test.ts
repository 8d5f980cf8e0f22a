import { expect, setDefaultTimeout, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkEngines } from "../../../agent/node/doctor/cluster-checks.ts";
import { checkCgroups } from "../../../agent/node/sources/cgroups/check.ts";
import { checkKernelLog } from "../../../agent/node/sources/kernel/index.ts";
import { checkInotify } from "../../../agent/node/sources/progress/check.ts";
import { checkPodsFolder } from "../../../agent/node/sources/volumes/check.ts";
import { ok, refusal } from "../live/fake-sinks.ts";
import { cli } from "./cli.ts";
import { Recorder, scratchFolders } from "./recorder.ts";

setDefaultTimeout(30_000);
const folder = scratchFolders();
const UID = "11111111-2222-3333-4444-555555555555";

function tree(files) {
  const dir = folder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  return dir;
}

const ownFolders = () => ["--kubelet-dir", folder(), "--cgroup-dir", folder()];

test("the kubelet's folder must be this node's", () => {
  const dir = tree({ [`pods/${UID}/etc-hosts`]: "" });
  expect(checkPodsFolder(dir, [UID]).status).toBe("ok");
  expect(checkPodsFolder(dir, ["another"])).toMatchObject({
    status: "fail",
    mend: expect.stringContaining("kubeletDir"),
  });
  expect(checkPodsFolder(folder(), []).detail).toContain("ENOENT");
});

test("the cgroup tree must be the host's, not a container's own", () => {
  const counter = { [`kubepods/pod${UID}/${"a".repeat(64)}/memory.events`]: "oom_kill 0\n" };
  const own = { "cgroup.controllers": "" };
  expect(checkCgroups(tree({ ...own, ...counter, [`kubepods/pod${UID}/pids.current`]: "2" }), [UID]).status).toBe("ok");
  expect(checkCgroups(tree({ ...own, ...counter }), [UID]).status).toBe("warn");
  expect(checkCgroups(tree(own), [UID]).status).toBe("fail");
  expect(checkCgroups(folder(), []).status).toBe("fail");
});

test("low inotify limits and an unreadable kernel log are warnings", () => {
  const limits = (watches) => tree({ max_user_watches: `${watches}\n`, max_user_instances: "128\n" });
  expect(checkInotify(limits(100_000)).status).toBe("ok");
  expect(checkInotify(limits(512))).toMatchObject({ status: "warn", detail: "only 512 watches and 128 instances" });
  expect(checkKernelLog(join(tree({ kmsg: "" }), "kmsg")).status).toBe("ok");
  expect(checkKernelLog(join(folder(), "kmsg")).status).toBe("warn");
});

const [ARGO, TEKTON] = ["argoproj.io/v1alpha1", "tekton.dev/v1"];

test.each([
  [{}, "ok: not installed", "ok: not installed"],
  [{ [ARGO]: ["workflows", "workflowtaskresults"], [TEKTON]: ["taskruns"] }, "ok: Workflows and", "ok: TaskRuns are"],
  [{ [ARGO]: ["workflows"] }, "warn: the WorkflowTaskResult CRD is missing", "ok"],
  [{ [ARGO]: ["applications"] }, "ok: not installed", "ok"],
  [{ "tekton.dev/v1beta1": ["taskruns"] }, "ok", "warn: TaskRuns are not served as tekton.dev/v1"],
  [{ [ARGO]: 503, [TEKTON]: 403 }, `warn: ${ARGO} cannot be looked up`, `warn: ${TEKTON} cannot be looked up`],
])("a server that serves %j gives %j and %j", async (served, ...expected) => {
  const send = async ({ resource }) => {
    const names = served[resource.apiVersion] ?? 404;
    return Array.isArray(names) ? ok({ resources: names.map((name) => ({ name })) }) : refusal(names);
  };
  const checks = await checkEngines({ send });
  expect(checks).toHaveLength(2);
  for (const [n, { status, detail }] of checks.entries()) expect(`${status}: ${detail}`).toStartWith(expected[n]);
});

test("with nothing in place, doctor goes through every check and says how to mend each", async () => {
  const config = join(tree({ "bad.yaml": "ruls: {}" }), "bad.yaml");
  const { code, stdout } = await cli([
    "doctor",
    "--json",
    "--state-dir",
    folder(),
    "--config",
    config,
    ...ownFolders(),
  ]);
  const failed = JSON.parse(stdout).checks.filter(({ status }) => status === "fail");
  expect(code).toBe(1);
  expect(failed.map(({ name }) => name)).toEqual(["config", "kubelet", "cgroups", "api"]);
  expect(failed.every(({ lost, mend }) => lost && mend)).toBe(true);
});

test("a bundle, to a file or a pipe, replays as its journal does, and overwrites nothing", async () => {
  const dir = folder();
  const live = new Recorder(dir);
  live.evictDeadPod("bad");
  live.journal.close();
  writeFileSync(join(dir, "journal", "stray.txt"), "not ours");
  const cwd = folder();
  const args = ["bundle", "--state-dir", dir, ...ownFolders()];
  const [saved, piped] = await Promise.all([cli([...args, "--json"], { cwd }), cli([...args, "-o", "-"])]);
  const { path, files } = JSON.parse(saved.stdout);
  expect(readdirSync(cwd)).toEqual([expect.stringMatching(/^stepwarden-node-1-\d{8}T\d{6}\.tar\.gz$/)]);
  expect(files).toEqual([
    "about.json",
    "doctor.json",
    "journal/notable-0000000001.swj",
    "journal/routine-0000000001.swj",
  ]);
  writeFileSync(join(cwd, "piped"), piped.bytes);
  const replays = await Promise.all([dir, path, "piped"].map((source) => cli(["replay", source], { cwd })));
  expect(replays[0].stdout).toContain("evict the pod");
  expect(new Set(replays.map(({ stdout }) => stdout)).size).toBe(1);
  const before = readFileSync(join(cwd, path));
  expect(await cli([...args, "-o", path], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("exists already"),
  });
  expect(readFileSync(join(cwd, path))).toEqual(before);
});
