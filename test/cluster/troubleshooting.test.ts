import { expect } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readRecording } from "../../agent/node/journal/read.ts";
import { isConclusion } from "../../agent/node/journal/replay/agent-lifetime.ts";
import { clusterTest, container, eventually, faults, forever, nodeName, ownerOf, slowInit } from "../harness/index.ts";

const REASON = "InitContainerOOMKilled";
const nameOf = ({ metadata }) => metadata.name;

async function json(result) {
  const { code, stdout, stderr } = await result;
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

clusterTest("after an eviction, kill -9 and a restart, timeline and explain tell of the deleted pod", async (t) => {
  const agent = await t.startAgent();
  const pod = await t.argoPod({ ...faults.initOom(), workflow: "etl" });
  const healthy = await t.argoPod({ ...slowInit(), workflow: "fine" });
  await t.api.waitGone(pod);
  await eventually(async () => (await t.report(pod))?.ended);
  await eventually(async () => (await agent.cli(["timeline", nameOf(pod)])).stdout.includes("was removed"));
  await agent.restart();

  const story = (await agent.cli(["timeline", nameOf(pod)])).stdout;
  // A busy kubelet may never report that the init container runs.
  expect(story).toMatch(
    /owned by Workflow "etl".*"prepare" (runs|exited).*found: InitContainerOOMKilled.*32Mi.*reported: .*decided: evict the pod.*gone: /s,
  );
  expect(story).toContain('"prepare" exited 0 (OOMKilled)');
  expect(story).toContain("acted: evicted the pod");
  expect(story).not.toContain(nameOf(healthy));
  expect((await agent.cli(["timeline", "--workflow", "fine"])).stdout).toContain("the run before it was killed");

  const explain = (...args) => t.cli(["explain", ...args, "-n", t.namespace]);
  const told = await explain("etl", "--exit-code");
  expect(told.code).toBe(1);
  expect(told.stdout).toMatch(
    /Cause +InitContainerOOMKilled: init container "prepare" hit its 32Mi.*; deleted\).*Action +evicted.*Fix +Raise/s,
  );
  const account = { name: nameOf(pod), node: nodeName, state: "deleted", ended: true, findings: [{ reason: REASON }] };
  expect((await json(explain(`pod/${nameOf(pod)}`, "--json"))).pods).toMatchObject([account]);
  await t.api.request("DELETE", t.api.path({ kind: "Event", metadata: {} }));
  expect((await json(explain("workflow.argoproj.io/etl", "--json"))).pods).toMatchObject([account]);

  expect(await explain("fine", "--exit-code")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Workflow \S+: (running|waiting)/),
  });
  expect(await explain("absent")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('no Workflow, CronWorkflow, PipelineRun, TaskRun, Job, CronJob or Pod "absent"'),
  });
});

clusterTest("replay gives the live decisions, and explain tells of a Job and a TaskRun", async (t) => {
  const agent = await t.startAgent();
  const job = await t.job({ ...faults.initOom(), name: "load" });
  const [jobPod, step] = await Promise.all([t.podOf(job), t.tektonPod(faults.initOom())]);
  const kept = await t.labelledPod({ ...faults.initOom(), annotations: { "stepwarden/keep": "true" } });
  const failing = await t.argoPod(faults.badSysctl());
  await t.waitForFinding(kept, REASON);
  await agent.restart();
  await t.waitForFinding(failing, "SandboxFailed");
  for (const pod of [jobPod, step]) await t.waitForPhase(pod, "Failed");
  await agent.stop();

  const bundle = join(t.dir, "bundle.tar.gz");
  await json(agent.cli(["bundle", "--json", "-o", bundle]));
  const offline = { env: { KUBECONFIG: join(t.dir, "none") } };
  const replayed = await json(t.cli(["replay", bundle, "--json", "--exit-code"], offline));
  const gist = ({ kind, uid, finding, decision }) => ({ kind, uid, finding, decision });
  const live = [...(await readRecording(agent.stateDir))].filter(isConclusion);
  expect(replayed.conclusions.map(gist)).toEqual(live.map(gist));
  const acts = (list) =>
    [...new Set(list.filter(({ verdict }) => verdict === "act").map(({ uid, remedy }) => `${remedy} ${uid}`))].sort();
  const expected = [jobPod, step].map(({ metadata }) => `fail ${metadata.uid}`).sort();
  expect(acts(agent.logs("decided"))).toEqual(expected);
  expect(acts(replayed.conclusions.map(({ uid, decision }) => ({ uid, ...decision })))).toEqual(expected);

  const config = join(t.dir, "gentle.yaml");
  await writeFile(config, `rules:\n  ${REASON}: {action: report}\n`);
  const gentle = await json(t.cli(["replay", bundle, "--json", "--config", config], offline));
  expect(gentle.conclusions.filter(({ decision }) => decision?.verdict === "act")).toEqual([]);
  expect(gentle.differences.flatMap(({ onlyRecorded }) => onlyRecorded)).toContain(`fail for ${REASON}`);

  const explain = (name) => json(t.cli(["explain", name, "-n", t.namespace, "--json"]));
  const failed = { ended: true, action: expect.stringMatching(/^fail/), findings: [{ reason: REASON }] };
  expect(await explain(nameOf(ownerOf(step)))).toMatchObject({
    kind: "TaskRun",
    pods: [{ ...failed, state: "Failed" }],
  });
  expect((await explain(nameOf(kept))).pods).toMatchObject([{ ended: false, action: expect.stringContaining("keep") }]);
  await t.api.delete(jobPod);
  await t.api.waitGone(jobPod);
  expect(await explain("job.batch/load")).toMatchObject({ kind: "Job", pods: [{ ...failed, state: "deleted" }] });
});

clusterTest("secrets in a pod reach no journal, log, bundle or command", async (t) => {
  const secret = (place) => `planted${place}4f9c2e`;
  const agent = await t.startAgent({ config: { logLevel: "debug" } });
  const planted = { env: [{ name: "TOKEN", value: secret("Env") }], args: [secret("Arg")] };
  const leave = `echo ${secret("Termination")} >/dev/termination-log`;
  const pod = await t.argoPod({
    init: [container("prepare", leave, planted)],
    script: `echo 1/2 >$PROGRESS_FILE; ${forever} # ${secret("Script")}`,
    main: { env: planted.env },
    annotations: { "example.com/token": secret("Annotation") },
    labels: { "example.com/token": secret("Label") },
  });
  const running = await t.waitForContainer(pod, "main", "running");
  expect(JSON.stringify(running.status)).toContain(secret("Termination"));
  await eventually(async () => (await agent.cli(["status"])).stdout.includes("50%"));
  await t.writeProgress(pod, secret("Progress"));
  await t.waitForFinding(pod, "ProgressInvalid");

  const bundle = join(t.dir, "bundle.tar.gz");
  const commands = [["status", "--json"], ["timeline", "--json"], ["doctor"], ["bundle", "-o", bundle]];
  const outputs = [];
  for (const args of commands) outputs.push(await agent.cli(args));
  outputs.push(await t.cli(["explain", nameOf(pod), "-n", t.namespace, "--json"]));
  await agent.stop();
  const journal = join(agent.stateDir, "journal");
  const places = {
    journal: readdirSync(journal)
      .map((name) => readFileSync(join(journal, name), "latin1"))
      .join(""),
    bundle: Buffer.from(Bun.gunzipSync(readFileSync(bundle))).toString("latin1"),
    log: agent.lines.join("\n"),
    commands: JSON.stringify(outputs),
  };
  const token = readFileSync(agent.account.tokenFile, "utf8").split(".").at(-1);
  for (const [place, text] of Object.entries(places)) {
    expect(text, place).toContain("ProgressInvalid");
    expect(text.match(/planted\w+/g), place).toBeNull();
    expect(text.includes(token), place).toBe(false);
  }
});

clusterTest("doctor passes a sound node, and names each missing right and wrong folder", async (t) => {
  const agent = await t.startAgent();
  await t.waitForContainer(await t.labelledPod(), "main", "running");
  const sound = await json(agent.cli(["doctor", "--json"]));
  const ofTheHost = ["inotify", "landlock"];
  expect(sound.checks.filter(({ name, status }) => status !== "ok" && !ofTheHost.includes(name))).toEqual([]);
  expect(sound.checks.find(({ name }) => name === "cgroups").detail).toContain("1 of 1 running pod");

  await agent.account.deny(["pods/eviction", "workflowtaskresults"]);
  await mkdir(join(t.dir, "pods"));
  const { code, stdout } = await agent.cli(["doctor", "--json", "--kubelet-dir", t.dir, "--cgroup-dir", t.dir]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).checks.filter(({ name, status }) => status !== "ok" && name !== "inotify")).toMatchObject([
    { name: "kubelet", status: "fail", detail: expect.stringContaining("none of this node's pods") },
    { name: "cgroups", status: "fail" },
    { name: "rbac", status: "warn", detail: `may not get, create, patch workflowtaskresults in ${t.namespace}` },
    { name: "rbac", status: "fail", detail: `may not create pods/eviction in ${t.namespace}`, lost: "evicting a pod" },
  ]);
});

clusterTest("a full or read-only state disk is reported and stops nothing, and the journal catches up", async (t) => {
  const agent = await t.prepareAgent();
  await mkdir(agent.stateDir);
  await t.node.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", agent.stateDir]);
  t.defer(() => t.node.run(["umount", "--lazy", agent.stateDir]));
  const ballast = t.node.path(join(agent.stateDir, "ballast"));
  await expect(writeFile(ballast, Buffer.alloc(3 * 2 ** 20))).rejects.toThrow("ENOSPC");
  await agent.start();
  const pod = await t.argoPod(faults.initOom());
  await t.api.waitGone(pod);

  expect(agent.logs("degraded")).toMatchObject([
    { part: "journal", detail: expect.stringContaining("the disk is full") },
  ]);
  expect(await agent.metric("degraded", { part: "journal" })).toBe(1);
  expect(await agent.cli(["doctor"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/fail +state +the disk/),
  });

  await rm(ballast);
  await agent.waitForLog(({ msg, part }) => msg === "recovered" && part === "journal");
  expect((await agent.cli(["timeline", nameOf(pod)])).stdout).toMatch(/found: InitContainerOOMKilled.*acted: evicted/s);

  const isDegraded = async () => (await agent.metric("degraded", { part: "journal" })) === 1;
  await t.node.run(["mount", "-o", "remount,ro", agent.stateDir]);
  await t.labelledPod();
  await eventually(isDegraded);
  expect((await agent.cli(["status"])).stdout).toContain("the disk is read-only");
  await t.node.run(["mount", "-o", "remount,rw", agent.stateDir]);
  await eventually(async () => !(await isDegraded()));
});

clusterTest("explain says what it may not read, and does not take that for an absence", async (t) => {
  const { account } = await t.prepareAgent({ deny: ["events"] });
  const pod = await t.labelledPod({ spec: { nodeSelector: { absent: "true" } } });
  const explain = () => t.cli(["explain", nameOf(pod), "-n", t.namespace], { env: { KUBECONFIG: account.kubeconfig } });
  expect(await explain()).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("findings may be missing: 403 events"),
  });
  await account.deny(["events", "pods"]);
  expect(await explain()).toMatchObject({
    code: 4,
    stdout: "",
    stderr: expect.stringContaining("neither pods nor Events"),
  });
});
