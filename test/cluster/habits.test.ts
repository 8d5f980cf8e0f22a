import { expect } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { stepwarden } from "../harness/agent/agent.ts";
import { clusterTest, eventually, ref, untilReleased } from "../harness/index.ts";

const nowhere = { spec: { nodeSelector: { absent: "true" } } };

clusterTest("--wait gates on a Job that is deleted as it ends, and --watch follows it", async (t) => {
  const job = await t.job({ name: "load", script: `${untilReleased}; exit 3` });
  await t.api.patch(job, { spec: { ttlSecondsAfterFinished: 0, backoffLimit: 0 } });
  const pod = await t.waitForPhase(await t.podOf(job), "Running");
  const out = join(t.dir, "watched");
  const explain = [...stepwarden, "-n", t.namespace, "-o", "json", "explain", "@latest", "--exit-code"];
  const waited = t.node.tryRun([...explain, "--wait"]);
  const watched = t.node.tryRun(["sh", "-c", 'exec "$@" >"$0"', out, ...explain, "--watch"]);
  await eventually(async () => (await Bun.file(out).text()).includes('"running"'));
  // The other command has started by then too, and has had the time to open its watch.
  await Bun.sleep(3000);
  await t.release(pod);
  const [gate, { code }] = await Promise.all([waited, watched]);
  expect([gate.code, code]).toEqual([1, 1]);
  expect(JSON.parse(gate.stdout)).toMatchObject({ name: "load", verdict: "failed" });
  const verdicts = (await Bun.file(out).text())
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).verdict);
  expect([verdicts[0], verdicts.at(-1)]).toEqual(["running", "failed"]);
});

clusterTest("selectors, several names, impersonation and completion work as in kubectl", async (t) => {
  const cli = (...args) => t.cli(["-n", t.namespace, ...args]);
  expect(await cli("stuck", "--exit-code", "--no-headers")).toMatchObject({ code: 0, stdout: "" });
  await t.api.patch(await t.job({ name: "lost-a", ...nowhere }), { metadata: { labels: { team: "x" } } });
  await t.job({ name: "lost-b", ...nowhere });
  await eventually(async () => (await cli("stuck", "--no-headers")).stdout.match(/^stuck /gm)?.length === 2);
  expect(await cli("stuck", "-l", "team=x", "--exit-code")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^stuck .*job\/lost-a .*\n$/),
  });
  expect(await cli("stuck", "-l", "team in")).toMatchObject({ code: 2 });

  const several = await cli("explain", "job", "lost-a", "lost-c", "lost-b", "--json");
  expect([several.code, JSON.parse(several.stdout).items.map(({ name }) => name)]).toEqual([3, ["lost-a", "lost-b"]]);
  expect(await t.cli(["stuck", "-n", `${t.namespace}x`])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`did you mean ${t.namespace}?`),
  });

  expect(await cli("--as=ann", "stuck")).toMatchObject({ code: 4, stderr: expect.stringContaining('User "ann"') });
  const roleRef = { kind: "ClusterRole", name: "view" };
  await t.api.create({ ...ref("RoleBinding", "viewers"), roleRef, subjects: [{ kind: "Group", name: "viewers" }] });
  await eventually(async () => (await cli("--as=ann", "--as-group=viewers", "explain", "job/lost-a")).code === 0);

  await Bun.write(join(t.dir, "stepwarden"), `#!/bin/sh\nexec ${stepwarden.join(" ")} "$@"\n`);
  chmodSync(join(t.dir, "stepwarden"), 0o755);
  const script = `PATH=$0:$PATH; source <(stepwarden completion bash)
    COMP_WORDS=(stepwarden "$@"); COMP_CWORD=$#; _stepwarden; echo "\${COMPREPLY[*]}"`;
  const completed = async (...words) =>
    (await t.node.run(["bash", "-c", script, t.dir, ...words])).trim().split(" ").sort();
  expect(await completed("-n", t.namespace, "explain", "lo")).toEqual(["lost-a", "lost-b"]);
  expect(await completed("explain", "--namespace", "=", t.namespace, "job/lost-a")).toEqual(["job/lost-a"]);
  expect(await completed("stuck", "-n", t.namespace)).toEqual([t.namespace]);
  expect(await completed("st")).toEqual(["status", "stuck"]);
  expect(await completed("explain", "$(exit 1)", "--wa")).toEqual(["--wait", "--watch"]);
});
