import { expect } from "bun:test";
import { LOG_ROOM_ANNOTATION, STEP_LOG_BYTES } from "../../../proto/history.ts";
import { clusterTest, eventually, nodeName, ref } from "../../harness/index.ts";
import { recordOf } from "../../harness/recorder.ts";
import { listStepLogs, runOf, stepLogsOf } from "../../harness/step-logs.ts";
import { outcomeOf, Release } from "./release.ts";

const AT_ONCE = { ttlSecondsAfterFinished: 0 };
const ROOM = { apiVersion: "coordination.k8s.io/v1", ...ref("Lease", "stepwarden-recorder-logs") };
const ON_TERM = "trap 'echo last words; exit 0' TERM; echo working; sleep 9000 & wait";
const FAILS = [
  "echo connecting to postgres://etl:hunter2@db/orders",
  "echo 'ValueError: no such column'",
  "seq 3000",
  String.raw`printf 'DB_PASSWORD=hunter2 \033]0;title\007\033[31mred\n'`,
  "exit 3",
].join("; ");

clusterTest("a viewer reads the logs of steps whose pods are gone, and the agent's token is confined", async (t) => {
  const release = new Release(t);
  await release.apply({ config: { history: {}, policies: [{ namespaces: [t.namespace], history: { logs: true } }] } });
  await Promise.all([release.recorder(), release.agent()]);
  const [viewer, editor] = await Promise.all(["view", "edit"].map((role) => release.userWith(role)));
  await eventually(() => listStepLogs(viewer));
  const cli = (...args) => t.cli([...args, "-n", t.namespace, `--as=system:serviceaccount:${t.namespace}:view`]);

  const disk = { resources: { limits: { "ephemeral-storage": "1Mi" } } };
  const [live, late, ...gone] = await Promise.all([
    t.job({ name: "live", script: "echo still here; sleep 9000" }),
    t.job({ name: "late", script: ON_TERM }),
    t.job({ name: "fails", script: FAILS, job: AT_ONCE }),
    t.job({ name: "well", script: "echo fine", job: AT_ONCE }),
    t.job({ name: "shy", script: "sleep 2; exit 4", annotations: { "stepwarden/keep-logs": "false" }, job: AT_ONCE }),
    t.job({ name: "loops", script: "echo again; exit 5", spec: { restartPolicy: "OnFailure" }, job: AT_ONCE }),
    t.job({
      name: "fan",
      script: "echo item; exit 6",
      job: {
        ...AT_ONCE,
        parallelism: 5,
        completions: 5,
        completionMode: "Indexed",
        backoffLimit: undefined,
        backoffLimitPerIndex: 0,
      },
    }),
  ]);
  await t.job({
    name: "full",
    script: "echo filling; head -c 3000000 /dev/zero >/scratch/big; sleep 9000",
    main: disk,
  });
  await t.waitForPhase(await t.podOf(late), "Running");
  await t.api.patch(late, { spec: { activeDeadlineSeconds: 1 } });
  await t.waitForPhase(await t.podOf(live), "Running");
  for (const job of gone) await t.api.waitGone(job);

  const [failed] = await stepLogsOf(viewer, "fails");
  expect(failed.spec).toMatchObject({
    node: nodeName,
    container: "main",
    ending: "failed",
    exitCode: 3,
    errorLines: 1,
  });
  expect(failed.text).toMatch(/^ValueError: no such column\n[\d\n]+\n3000\nDB_PASSWORD=\[redacted\] red$/);
  expect(await stepLogsOf(viewer, "late")).toMatchObject([
    { spec: { ending: "deleted" }, text: "working\nlast words" },
  ]);
  expect((await stepLogsOf(viewer, "loops"))[0].text).toBe("again");
  expect(await stepLogsOf(viewer, "full")).toMatchObject([{ spec: { ending: "evicted" }, text: "filling" }]);
  expect(await stepLogsOf(viewer, "fan", 3)).toHaveLength(3);
  expect(new Set((await listStepLogs(viewer)).map(runOf))).toEqual(new Set(["fails", "late", "loops", "full", "fan"]));

  for (const name of ["fails", "shy", "late"]) await recordOf(viewer, name);
  const [explained, missed, printed, cutShort, evicted, running] = await Promise.all([
    cli("explain", "fails"),
    cli("explain", "shy"),
    cli("logs", "fails", "--tail=2"),
    cli("explain", "late"),
    cli("logs", "full"),
    cli("logs", "job/live", "--json"),
  ]);
  expect(explained.stdout).toMatch(/Error +\| ValueError: no such column\n[\s\S]*\| 3000\n/);
  expect(missed.stdout).toContain("stepwarden/keep-logs");
  expect(printed.stdout).toMatch(
    /failed, exit 3, kept .* ago\)\n\| ValueError.*\n\(lines left out\)\n\| 3000\n\| DB_.*\n$/,
  );
  expect(cutShort.stdout).toContain("| last words");
  expect(evicted).toMatchObject({ stdout: expect.stringMatching(/evicted.*\n\| filling\n$/), stderr: "" });
  expect(JSON.parse(running.stdout).logs).toMatchObject([{ source: "live", lines: ["still here"] }]);
  expect(release.refusedCalls()).toEqual([]);
  expect(JSON.parse(await release.exec("doctor", "--json")).checks).toContainEqual(
    expect.objectContaining({ name: "logs", status: "ok" }),
  );

  const agent = await release.asAgent();
  const { apiVersion, kind } = failed;
  const forge = (api, spec, metadata = {}) =>
    api.create({ apiVersion, kind, metadata: { name: "forged", ...metadata }, spec: { ...failed.spec, ...spec } });
  const room = (value, more = {}) =>
    agent.patch(ROOM, { metadata: { annotations: { [LOG_ROOM_ANNOTATION]: value } }, ...more });
  const refusals = [
    ["its own node", forge(agent, { node: "other" })],
    ["no metadata", forge(agent, {}, { annotations: { a: "b" } })],
    ["no metadata", forge(agent, {}, { finalizers: ["a.example/b"] })],
    ["no metadata", forge(agent, {}, { labels: { a: "b" } })],
    ["spec.log", forge(agent, { log: "A".repeat(11_004) })],
    ["spec.pod", forge(agent, { pod: "é" })],
    ["only lower", room("99999")],
    ["only lower", room("-1")],
    ["only lower", room("0", { spec: { leaseDurationSeconds: 99999 } })],
    ["403", listStepLogs(agent)],
    ["403", forge(editor, {})],
    ["403", viewer.delete(failed)],
  ].map(async ([words, request]) => expect(await outcomeOf(request)).toContain(words));
  await Promise.all(refusals);
  const [long, most] = [(length) => "a".repeat(length), -(2 ** 31)];
  const largest = await forge(
    agent,
    {
      pod: long(253),
      podUid: long(64),
      container: long(63),
      ending: long(32),
      keptAt: long(32),
      log: long(11_000),
      restarts: most,
      exitCode: most,
      errorLines: most,
      endLost: true,
    },
    { name: long(253), labels: Object.fromEntries(Object.keys(failed.metadata.labels).map((key) => [key, long(63)])) },
  );
  expect(JSON.stringify(largest).length + 253 + 63).toBeLessThan(STEP_LOG_BYTES);
  await editor.delete(largest);

  await release.uninstall();
  expect(await listStepLogs(t.api)).toEqual([]);
});
