import { expect } from "bun:test";
import { randomBytes } from "node:crypto";
import { createReadStream, existsSync, readdirSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { compose } from "node:stream";
import { createGunzip } from "node:zlib";
import { readTar } from "../../../agent/base/tar.ts";
import { stepwarden } from "../../harness/agent/agent.ts";
import { clusterTest, eventually, faults, forever, nodeName, ref } from "../../harness/index.ts";
import { kubeconfig } from "../../harness/node/pki.ts";
import { linesOf } from "../../harness/process.ts";
import { elsewhere, Release } from "./release.ts";

const READ = [
  { apiGroups: [""], resources: ["pods", "events"], verbs: ["list"] },
  { apiGroups: ["argoproj.io"], resources: ["workflowtaskresults"], verbs: ["list"] },
];
const EXEC = { apiGroups: [""], resources: ["pods/exec"], verbs: ["get", "create"] };

/** The kubeconfig of a user who has rights in the test's namespace alone, which is also that of the context. */
async function user(t, name, rules) {
  const { api, namespace } = t;
  await api.create(ref("ServiceAccount", name));
  await api.create({ ...ref("Role", name), rules });
  const subjects = [{ kind: "ServiceAccount", name, namespace }];
  await api.create({ ...ref("RoleBinding", name), roleRef: { kind: "Role", name }, subjects });
  const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec: {} };
  const { token } = (await api.request("POST", api.path(ref("ServiceAccount", name), "token"), request)).status;
  await eventually(() => api.as(token).list("Pod"));
  const config = JSON.parse(kubeconfig(t.cluster.dir, { token }));
  config.contexts[0].context.namespace = namespace;
  await writeFile(join(t.dir, name), JSON.stringify(config));
  return join(t.dir, name);
}

/** The agent's side of each `--node` that runs now. */
async function attached(t) {
  const commands = await t.node.tryRun(["sh", "-c", "for p in /proc/[0-9]*; do xargs -0 <$p/cmdline; done"]);
  return commands.stdout.split("\n").filter((line) => /^stepwarden .*--attached/.test(line));
}

function start(t, args) {
  const process = t.node.spawn([...stepwarden, ...args]);
  t.defer(() => process.kill("SIGKILL"));
  return process;
}

function gather(stream) {
  const lines = [];
  void (async () => {
    for await (const line of linesOf(stream)) lines.push(line);
  })();
  return lines;
}

clusterTest("status, doctor, bundle and timeline run in a node's agent, for a user who may exec", async (t) => {
  const release = new Release(t);
  const stateDir = join(t.dir, "state");
  await release.apply({ stateDir, config: { rules: { InitContainerOOMKilled: { after: "1s" } } } });
  const [operator, reader] = await Promise.all([user(t, "operator", [...READ, EXEC]), user(t, "reader", READ)]);
  const agent = await release.agent();
  const as = ["--kubeconfig", operator];
  const onNode = ["--node", nodeName, ...as];
  const cli = (...args) => t.cli(args, { cwd: t.dir });
  const labels = { "tekton.dev/pipelineRun": "release" };
  const [dead, step] = await Promise.all([
    t.argoPod({ ...faults.initOom(), workflow: "etl" }),
    t.tektonPod({ labels, script: `echo 3/10 >$PROGRESS_FILE; ${forever}` }),
  ]);
  await t.waitForContainer(step, "step-main", "running");

  const doctor = await cli("doctor", ...onNode, "--json", "--cgroup-dir", "/etc/$(id) &x=1");
  expect(doctor).toMatchObject({ code: 1, stderr: "" });
  expect(JSON.parse(doctor.stdout).checks.filter(({ status }) => status === "fail")).toMatchObject([
    { name: "cgroups", detail: expect.stringContaining("/etc/$(id) &x=1") },
  ]);
  expect(await cli("status", ...onNode)).toMatchObject({ code: 0, stdout: expect.stringContaining("3/10") });
  expect(await cli("status", ...onNode, "--state-dir", "/etc")).toMatchObject({
    code: 4,
    stderr: "stepwarden: no agent answers on /etc/agent.sock: none runs with this --state-dir\n",
  });
  expect(await cli("status", "--node", nodeName, "--kubeconfig", reader)).toMatchObject({
    code: 4,
    stdout: "",
    stderr: expect.stringMatching(/was refused: 403 .*cannot get resource "pods\/exec".*get and create/),
  });
  expect(await cli("bundle", "--node", nodeName, "--kubeconfig", reader, "-o", "refused.tar.gz")).toMatchObject({
    code: 4,
  });
  expect(existsSync(join(t.dir, "refused.tar.gz"))).toBe(false);
  // The admin shows a client certificate, and may see that a node does not exist.
  expect(await cli("doctor", "--node", nodeName, "--agent-namespace", t.namespace)).toMatchObject({ code: 0 });
  expect(await cli("status", "--node", "absent")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("no node"),
  });

  const segment = readdirSync(join(stateDir, "journal"))[0];
  const noise = randomBytes(24 * 2 ** 20);
  await mkdir(join(stateDir, "large/journal"), { recursive: true });
  await writeFile(join(stateDir, "large/journal", segment), noise);
  const large = [...onNode, "--state-dir", "/var/lib/stepwarden/large"];
  const { path, files } = JSON.parse((await cli("bundle", ...large, "--json")).stdout);
  expect(path).toStartWith(`stepwarden-${nodeName}-`);
  expect(files).toContain(`journal/${segment}`);
  const saved = await Array.fromAsync(readTar(compose(createReadStream(join(t.dir, path)), createGunzip())));
  expect(saved.at(-1).bytes.equals(noise)).toBe(true);
  // Each of the three connections on the way can buffer 36 MiB, so only a larger journal blocks the agent's side.
  for (let index = 10; index < 42; index++)
    await writeFile(join(stateDir, `large/journal/routine-00000000${index}.swj`), noise.subarray(0, 4 * 2 ** 20));
  const hold = join(t.dir, "hold");
  await writeFile(hold, "");
  const stall = '"$@" | { head -c1; while [ -e "$0" ]; do sleep 0.2; done; }';
  const unread = t.node.spawn(["sh", "-c", stall, hold, ...stepwarden, "bundle", ...large, "-o-"]);
  await unread.stdout.getReader().read();
  expect(await attached(t)).toHaveLength(1);
  await rm(hold);
  await unread.exited;
  await eventually(async () => (await attached(t)).length === 0, { what: "the blocked bundle to end" });
  await rm(join(stateDir, "large"), { recursive: true });

  // The pod is gone, so its node is known from the Events, and then from the task result alone.
  await t.api.waitGone(dead);
  await t.waitForEnding(dead);
  const story = new RegExp(
    `${dead.metadata.name} \\(\\w+\\) on ${nodeName} found: InitContainerOOMKilled.*evicted`,
    "s",
  );
  expect(await cli("timeline", dead.metadata.name, ...as)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(story),
  });
  await t.api.request("DELETE", t.api.path(ref("Event")));
  expect(await cli("timeline", "etl", ...as)).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringMatching(story),
  });
  const inPod = await release.exec("timeline", "pipelinerun/release", "--json");
  expect(inPod).toContain(step.metadata.name);
  expect((await cli("timeline", "pipelinerun/release", "--json", ...onNode)).stdout).toStartWith(inPod);
  await t.tektonPod({ labels, ...elsewhere(t) });
  expect(await cli("timeline", "release", `--agent-namespace=${t.namespace}`, ...as)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("3/10"),
    stderr: expect.stringMatching(/^stepwarden: gone-.*has no agent.*\n$/),
  });
  expect(await cli("timeline", "release", "--kubeconfig", reader)).toMatchObject({ code: 4, stdout: "" });
  expect(await cli("timeline", "absent", ...as)).toMatchObject({ code: 3, stderr: expect.stringContaining("--node") });

  const [watch, follow] = [start(t, ["status", "-w", ...onNode]), start(t, ["timeline", "release", "-f", ...as])];
  const [watched, followed] = [gather(watch.stdout), gather(follow.stdout)];
  const bothShow = (text) =>
    eventually(() => [watched, followed].every((lines) => lines.join().includes(text)), {
      what: `both to show ${text}`,
    });
  await bothShow("3/10");
  await t.writeProgress(step, "5/10");
  await bothShow("5/10");
  await t.api.delete(agent);
  await release.agent(agent);
  await t.writeProgress(step, "8/10");
  await bothShow("8/10");
  expect(followed.filter((line) => line.includes("5/10"))).toHaveLength(1);
  expect(await attached(t)).toHaveLength(2);
  await Promise.all([watch.kill("SIGINT"), follow.kill("SIGKILL")]);
  expect(await watch.exited).toBe(0);
  await eventually(async () => (await attached(t)).length === 0, { what: "the agent's side to end" });
});
