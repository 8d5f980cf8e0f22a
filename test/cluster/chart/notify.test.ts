import { expect } from "bun:test";
import { clusterTest, eventually, nodeName, ref } from "../../harness/index.ts";
import { startReceiver } from "../../harness/receiver.ts";
import { parseLog } from "../../harness/recorder.ts";
import { outcomeOf, Release } from "./release.ts";

const STORM = 500;
const secret = (name) => ({ apiVersion: "v1", ...ref("Secret", name) });

function endedWorkflow(api, generateName, phase = "Failed") {
  const time = new Date().toISOString();
  const status = { phase, startedAt: time, finishedAt: time, message: "invalid spec: hunter2" };
  return api.create({ kind: "Workflow", metadata: { generateName }, spec: {}, status });
}

clusterTest(
  "500 failures and a restart give one message, a digest and a recovery, by the chart's routes",
  async (t) => {
    const release = new Release(t);
    const receiver = await startReceiver(t.node);
    t.defer(receiver.stop);
    await Promise.all([
      t.api.create({ ...secret("slack"), stringData: { url: `${receiver.url}/slack-t0ken\n` } }),
      t.api.create({ ...secret("other"), stringData: { url: "private" } }),
      endedWorkflow(t.api, "before-"),
    ]);
    // The API server must not be asked through these, and the name below is known only to the proxy.
    const proxies = { HTTP_PROXY: receiver.url, HTTPS_PROXY: receiver.url, NO_PROXY: new URL(receiver.url).hostname };
    await release.apply({
      recorder: { extraEnv: Object.entries(proxies).map(([name, value]) => ({ name, value })) },
      config: {
        history: {},
        rules: { ImagePullFailed: { after: "1s" } },
        notify: [
          { webhook: { url: `${receiver.url}/dead` } },
          { webhook: { url: "http://hooks.test.invalid/hook-t0ken" } },
          { namespaces: [t.namespace], on: ["stuck"], slack: { secret: "slack" } },
          { namespaces: ["elsewhere"], webhook: { secret: "absent" } },
        ],
      },
    });
    const [first] = await Promise.all([release.recorder(), release.agent()]);
    const hook = (isIt) => receiver.next("/hook-t0ken", isIt);

    await t.job({ name: "typo", spec: { containers: [{ name: "main", image: "Not/Valid" }] } });
    expect(await hook(({ event }) => event === "stuck")).toMatchObject({
      ...{ name: "typo", host: "hooks.test.invalid" },
      cause: { reason: "ImagePullFailed" },
    });
    expect((await receiver.next("/slack-t0ken", Boolean)).text).toBe(`Job ${t.namespace}/typo is stuck.`);
    const metrics = await t.api.request("GET", t.api.path(first, "proxy/metrics"));
    expect(metrics).toContain('stepwarden_recorder_runs_stuck{reason="ImagePullFailed"} 1');

    const fail = async (count) => {
      for (let made = 0; made < count; made += 10)
        await Promise.all(Array.from({ length: 10 }, () => endedWorkflow(t.api, "etl-")));
    };
    await fail(STORM / 2);
    await hook(({ event }) => event === "failed");
    const logs = [await t.api.logs(first, "recorder")];
    await t.api.delete(first);
    await fail(STORM / 2);
    const second = await release.recorder(first);
    const listRecords = () => t.node.run(["kubectl", "-n", t.namespace, "get", "runrecords", "-o", "name"]);
    await eventually(async () => (await listRecords()).match(/\/etl-/g)?.length === STORM, { what: "every record" });
    await endedWorkflow(t.api, "etl-", "Succeeded");
    await hook(({ event }) => event === "recovered");
    const sent = receiver.at("/hook-t0ken");
    // On a slow machine the storm can outlast a digest's wait.
    expect(sent.map(({ event }) => event).join()).toMatch(/^stuck,failed,(digest,)+recovered$/);
    expect(sent.reduce((sum, { runs = 0 }) => sum + runs, 0)).toBe(STORM - 1);
    expect(new Set(receiver.at("/dead").map(({ id }) => id))).toEqual(new Set([sent[0].id]));

    await t.api.patch(secret("slack"), { stringData: { url: `${receiver.url}/rotated` } });
    const doctor = await t.cli([
      "doctor",
      "--node",
      nodeName,
      "--agent-namespace",
      t.namespace,
      "--send-test",
      "--json",
    ]);
    const checks = JSON.parse(doctor.stdout).checks.filter(({ name }) => name === "notify");
    expect(checks.slice(-4).map(({ status, detail }) => `${status} ${detail}`)).toEqual([
      "fail notify.0 did not take the test message: it gives no answer in 10s",
      "ok notify.1 took the test message",
      "ok slack/slack took the test message",
      `fail webhook/absent did not take the test message: Secret ${t.namespace}/absent does not exist`,
    ]);
    expect(checks[3]).toMatchObject({ status: "warn", detail: expect.stringContaining("absent does not exist") });
    expect([receiver.at("/slack-t0ken").length, receiver.at("/rotated").length]).toEqual([1, 1]);

    const [recorder, agent] = await Promise.all([release.as("stepwarden-recorder"), release.asAgent()]);
    const lease = (name) => ({ apiVersion: "coordination.k8s.io/v1", ...ref("Lease", name) });
    for (const kind of ["LimitRange", "ResourceQuota"])
      expect(await recorder.list({ apiVersion: "v1", ...ref(kind, "any") })).toEqual([]);
    const refused = [
      recorder.request("GET", recorder.path(secret("other"))),
      recorder.list(secret("other")),
      ...["stepwarden-recorder", "stepwarden-recorder-notify"].map((name) => agent.patch(lease(name), { spec: {} })),
    ];
    for (const outcome of await Promise.all(refused.map(outcomeOf))) expect(outcome).toContain("403");
    logs.push(await t.api.logs(second, "recorder"));
    expect(parseLog(logs.join("\n"), "a fault in the recorder; it goes on")).toEqual([]);
    const visible = await t.node.run(["kubectl", "-n", t.namespace, "get", "cm,lease,ds,deploy", "-o", "json"]);
    expect([visible, metrics, doctor.stdout, ...logs].join()).not.toContain("t0ken");
    expect(JSON.stringify(sent)).not.toContain("hunter2");
  },
);
