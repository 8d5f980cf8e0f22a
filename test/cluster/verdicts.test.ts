import { expect } from "bun:test";
import { join } from "node:path";
import { cause, Explainer, emptyRegistry } from "../harness/explainer.ts";
import {
  clusterTest,
  container,
  eventually,
  faults,
  images,
  memoryLimit,
  ref,
  untilReleased,
} from "../harness/index.ts";
import { kubeconfig } from "../harness/node/pki.ts";
import { deployDir } from "./chart/release.ts";

const explainerOf = (t) => new Explainer(t.node, t.namespace);
const requests = (wanted) => ({ main: { resources: { requests: wanted } } });
const ends = (t, name) => t.api.waitFor(ref("Job", name), ({ status }) => status.conditions?.length > 1);

async function addQuota(t, hard) {
  const quota = { apiVersion: "v1", ...ref("ResourceQuota", "team"), spec: { hard } };
  await t.api.create(quota);
  await t.api.waitFor(quota, ({ status }) => status.used);
}

clusterTest("with no agent, a Job that cannot start is stuck at once, and says on what", async (t) => {
  const registry = await emptyRegistry(t.node, t.dir);
  t.defer(registry.stop);
  const env = [{ name: "A", valueFrom: { configMapKeyRef: { name: "settings", key: "a" } } }];
  const jobs = {
    tag: faults.missingImage(`${registry.host}/app:v9`),
    secret: faults.missingSecret("token"),
    settings: { main: { env } },
    claim: { spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] } },
    huge: requests({ memory: "900Gi" }),
    "huge-too": requests({ memory: "800Gi" }),
    gated: { spec: { schedulingGates: [{ name: "example.com/budget" }] } },
    held: { job: { suspend: true } },
    probe: {
      init: [
        container("tunnel", undefined, {
          restartPolicy: "Always",
          startupProbe: { exec: { command: ["false"] }, periodSeconds: 1, failureThreshold: 1 },
        }),
      ],
    },
    healthy: {},
  };
  for (const [name, options] of Object.entries(jobs)) await t.job({ name, ...options });
  const explain = explainerOf(t);
  await explain.lists({
    tag: "stuck ImagePullFailed",
    secret: "stuck VolumeStuck",
    settings: "stuck ContainerNotStarted",
    claim: "stuck ClaimMissing",
    huge: "stuck Unschedulable",
    "huge-too": "stuck Unschedulable",
    probe: "stuck StartupBlocked",
    gated: "waiting SchedulingGated",
    held: "waiting Suspended",
  });
  const stuck = (...why) => ({ verdict: "stuck", code: 1, cause: cause(...why) });
  await explain.says("tag", stuck("ImagePullFailed", "/app:v9", "not found"));
  await explain.says("secret", stuck("VolumeStuck", 'Secret "token" does not exist'));
  await explain.says("settings", stuck("ContainerNotStarted", 'ConfigMap "settings" does not exist'));
  await explain.says("claim", stuck("ClaimMissing", 'claim "data" does not exist'));
  await explain.says("huge", stuck("Unschedulable", "Insufficient memory", "memory=900Gi"));
  await explain.says("gated", { verdict: "waiting", code: 0, cause: cause("SchedulingGated", "example.com/budget") });
  const lines = (await explain.run("stuck")).stdout.trimEnd().split("\n");
  expect(lines).toHaveLength(9);
  expect(lines.join("\n")).toMatch(
    /^stuck +\w+ +job\/huge.* Unschedulable: .*\nstuck +\w+ +job\/huge.* Unschedulable: /m,
  );
  expect((await t.cli(["stuck", "-A"])).stdout).toContain(`job/held -n ${t.namespace}`);

  await t.api.create(ref("Secret", "token"));
  await explain.says("secret", { verdict: "running", code: 0 });
});

clusterTest("a quota that is full is a wait, and one that is too small is not", async (t) => {
  await addQuota(t, { pods: "1", "requests.memory": "1Gi" });
  const first = await t.podOf(await t.job({ name: "first", script: untilReleased, ...requests({ memory: "8Mi" }) }));
  await t.job({ name: "next", ...requests({ memory: "8Mi" }) });
  await t.job({ name: "large", ...requests({ memory: "2Gi" }) });
  await t.job({ name: "unsized" });
  const explain = explainerOf(t);
  await explain.lists({ next: "waiting QuotaExceeded", large: "stuck QuotaExceeded", unsized: "stuck QuotaExceeded" });
  await explain.says("next", { code: 0, cause: cause("QuotaExceeded", '"team" is full (pods)', "exceeded quota") });
  await explain.says("large", { code: 1, cause: cause("QuotaExceeded", "requests.memory=2Gi") });
  await explain.says("unsized", { cause: cause("QuotaExceeded", "requires requests.memory") });
  await t.release(first);
  await explain.says("next", { verdict: "running" });
});

clusterTest("a LimitRange and an admission check that refuse the pod are named", async (t) => {
  const limits = [{ type: "Container", max: { memory: "64Mi" } }];
  await t.api.create({ apiVersion: "v1", ...ref("LimitRange", "small"), spec: { limits } });
  await t.api.patch(ref("Namespace", t.namespace), {
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
  });
  await t.job({ name: "large", main: memoryLimit("1Gi") });
  await t.job({ name: "privileged", spec: { hostPID: true } });
  const explain = explainerOf(t);
  await explain.says("large", { verdict: "stuck", cause: cause("LimitRangeViolated", "64Mi") });
  await explain.says("privileged", { verdict: "stuck", cause: cause("AdmissionRefused", "PodSecurity") });
});

clusterTest("a failed Job shows the container, the exit code's meaning and the log, as text", async (t) => {
  const noisy = String.raw`seq 30; printf '\033[31mred\033[0m\033]0;title\007\n10%%\r99%%\nFix     run this\n'; exit 3`;
  const selector = { matchExpressions: [{ key: "team", operator: "In", values: ["a"] }] };
  await t.job({ name: "plain", script: noisy, labels: { team: "a" }, job: { manualSelector: true, selector } });
  await t.job({ name: "typo", init: [container("fetch", "nonesuch")] });
  await t.job({ name: "late", job: { activeDeadlineSeconds: 5 } });
  await t.job({ name: "oom", ...faults.mainOom() });
  await t.job({
    name: "loop",
    script: "echo again; exit 1",
    spec: { restartPolicy: "OnFailure" },
    job: { backoffLimit: 50 },
  });
  const explain = explainerOf(t);
  await ends(t, "plain");
  const { steps } = await explain.says("job/plain", {
    ...{ verdict: "failed", code: 1, cause: cause("ContainerFailed", '"main" exited 3') },
    steps: [{ container: "main", exitCode: 3 }],
  });
  expect(steps[0].log).toEqual(["24", "25", "26", "27", "28", "29", "30", "red", "99%", "Fix     run this"]);
  const text = await explain.text("plain");
  expect(text).toMatch(
    /^Job \S+\/plain: failed \w+ ago.*\nCause .*\nStep .*\nLog +\| 24\n.* {8}\| Fix {5}run this\nFix /s,
  );
  expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  await explain.says("typo", { cause: cause("ContainerFailed", /init container "fetch" exited 127 .*not found/) });
  await explain.says("late", { verdict: "failed", cause: cause("TimedOut", "deadline of 5s") });
  await explain.says("oom", { verdict: "failed", cause: cause("ContainerOOMKilled", "32Mi") });
  await explain.says("loop", { verdict: "stuck", cause: cause("CrashLoop", "exited 1"), steps: [{ log: ["again"] }] });
});

clusterTest("a success has its failed attempts as history, and a hidden OOM kill as trouble", async (t) => {
  await t.startAgent();
  const volumes = [{ name: "node", hostPath: { path: `/run/${t.namespace}`, type: "DirectoryOrCreate" } }];
  const main = { volumeMounts: [{ name: "node", mountPath: "/node" }] };
  const script = "[ -e /node/tried ] || { touch /node/tried; exit 1; }";
  await t.job({ name: "retried", script, main, spec: { volumes }, job: { backoffLimit: 1 } });
  await t.job({ name: "hidden", ...faults.childOom(), script: "sleep 2; (ulimit -v 400000; tail /dev/zero); sleep 2" });
  const busy = await t.podOf(await t.job({ name: "busy" }));
  await t.writeProgress(busy, "3/8");
  const explain = explainerOf(t);
  await ends(t, "retried");
  await explain.says("retried", {
    verdict: "succeeded",
    code: 0,
    history: [{ attempt: 1, cause: cause("ContainerFailed") }],
  });
  await explain.says("hidden", {
    verdict: "succeeded",
    code: 1,
    cause: { reason: expect.stringContaining("OOMKilled") },
  });
  await explain.says("busy", { verdict: "running", code: 0, steps: [{ verdict: "running", progress: "3/8" }] });
  await explain.lists({});
});

clusterTest("a CronJob is as its latest run is", async (t) => {
  const template = {
    spec: { restartPolicy: "Never", containers: [{ name: "main", image: images.busybox, command: ["false"] }] },
  };
  const cronJob = (name, spec) =>
    t.api.create({ ...ref("CronJob", name), spec: { jobTemplate: { spec: { backoffLimit: 0, template } }, ...spec } });
  await cronJob("often", { schedule: "* * * * *" });
  await cronJob("never", { schedule: "0 0 30 2 *" });
  await cronJob("paused", { schedule: "* * * * *", suspend: true });
  const explain = explainerOf(t);
  await explain.says("cronjob/never", { verdict: "waiting", code: 0, cause: cause("NotDue", "0 0 30 2 *") });
  await explain.says("paused", { verdict: "waiting", cause: cause("Suspended") });
  await eventually(async () => (await t.api.list("Job")).length > 0);
  await t.api.patch(ref("CronJob", "often"), { spec: { suspend: true } });
  await explain.says("cj/often", {
    ...{ kind: "CronJob", verdict: "failed", code: 1, cause: cause("ContainerFailed") },
    ...{ latestRun: { kind: "Job", name: expect.stringMatching(/^often-\d+$/) }, notes: [cause("Suspended")] },
  });
});

clusterTest("a pod that no agent would watch is explained too", async (t) => {
  const spec = { restartPolicy: "Never", containers: [{ name: "app", image: images.busybox, command: ["/nonesuch"] }] };
  await t.waitForPhase(await t.api.create({ ...ref("Pod", "lone"), spec }), "Failed");
  await explainerOf(t).says("lone", {
    kind: "Pod",
    verdict: "failed",
    cause: cause("ContainerNotStarted", "does not exist"),
  });
});

clusterTest("once the agent is gone, its wait is shown with its age and no promise", async (t) => {
  const agent = await t.startAgent({ config: { rules: { InitContainerOOMKilled: { after: "1h" } } } });
  const pod = await t.labelledPod({ name: "dead", ...faults.initOom() });
  await eventually(async () => (await t.report(pod))?.decision?.code === "grace");
  await agent.stop();
  const explain = explainerOf(t);
  await explain.says("dead", { verdict: "stuck", code: 1, cause: cause("InitContainerOOMKilled") });
  const text = await explain.text("dead");
  expect(text).toMatch(/Action +none so far; the agent was waiting when it last reported, \w+ ago/);
  expect(text).not.toContain("is ended");
});

clusterTest("the chart's reader role is enough, and each missing right costs only its part", async (t) => {
  const chart = await t.node.run([
    "helm",
    "template",
    "x",
    join(deployDir, "chart"),
    "--show-only=templates/reader-role.yaml",
  ]);
  const { rules } = Bun.YAML.parse(chart.replace(/^---/, ""));
  const without = async (name, ...denied) => {
    const kept = rules.map((rule) => ({ ...rule, resources: rule.resources.filter((each) => !denied.includes(each)) }));
    const subjects = [{ kind: "ServiceAccount", name, namespace: t.namespace }];
    const account = await t.api.create(ref("ServiceAccount", name));
    await t.api.create({ ...ref("Role", name), rules: kept.filter(({ resources }) => resources.length > 0) });
    await t.api.create({ ...ref("RoleBinding", name), roleRef: { kind: "Role", name }, subjects });
    const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec: {} };
    const { token } = (await t.api.request("POST", t.api.path(account, "token"), request)).status;
    await Bun.write(join(t.dir, name), kubeconfig(t.cluster.dir, { token }));
    return new Explainer(t.node, t.namespace, join(t.dir, name));
  };
  const reader = await without("reader");
  const [noLogs, noJobs] = [await without("no-logs", "pods/log"), await without("no-jobs", "jobs")];
  const [noPods, noEvents] = [await without("no-pods", "pods"), await without("no-events", "events")];
  await t.job({ name: "load", script: "echo no input; exit 2" });
  await t.job({ name: "huge", ...requests({ memory: "900Gi" }) });
  await ends(t, "load");

  const failed = { verdict: "failed", cause: cause("ContainerFailed", "exited 2") };
  const warnsOf = (resource) => ({ warnings: [expect.stringMatching(new RegExp(`403 .*resource "${resource}"`))] });
  await reader.says("load", { ...failed, steps: [{ log: ["no input"] }], warnings: [] });
  expect((await reader.lists({ huge: "stuck Unschedulable" })).warnings).toEqual([]);
  await noLogs.says("load", { ...failed, ...warnsOf("pods/log") });
  await noEvents.says("load", { ...failed, ...warnsOf("events") });
  await noJobs.says("load", {
    ...failed,
    kind: "Job",
    deleted: false,
    steps: [{ log: ["no input"] }],
    ...warnsOf("jobs"),
  });
  await noJobs.lists({ huge: "stuck Unschedulable" });
  await noPods.says("load", {
    verdict: "failed",
    cause: cause("PodGone", "BackoffLimitExceeded"),
    ...warnsOf("pods"),
  });
  const everywhere = await t.cli(["stuck", "-A"], { env: { KUBECONFIG: join(t.dir, "reader") } });
  expect(everywhere).toMatchObject({ code: 4, stdout: "", stderr: expect.stringContaining("try -n") });
});
