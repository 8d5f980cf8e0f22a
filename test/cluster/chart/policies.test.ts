import { expect } from "bun:test";
import {
  type Api,
  clusterTest,
  eventually,
  faults,
  type Json,
  nodeName,
  ownerOf,
  ownResultOf,
  ref,
  type Scene,
  slowInit,
} from "../../harness/index.ts";
import { elsewhere, evict, outcomeOf, Release } from "./release.ts";

const annotate = (key: string, value: string | null = "1/2") => ({ metadata: { annotations: { [key]: value } } });
const deadline = (seconds = 1) => ({ spec: { activeDeadlineSeconds: seconds } });
const hold = { metadata: { finalizers: ["stepwarden/hold"] } };
const status = { subresource: "status" };
const strategic = { type: "strategic" } as const;
const newImage = { spec: { containers: [{ name: "main", image: "test.invalid/other:1" }] } };
const unwatched = { labels: { "stepwarden/watch": undefined } };
const rbac = /403 .*cannot \w+ resource/;

const allowed = async (request: Promise<unknown>) => expect(await outcomeOf(request)).toBe("allowed");
const denied = async (request: Promise<unknown>, why: string | RegExp) => expect(await outcomeOf(request)).toMatch(why);

function event(pod: Json, source: object, reason = "SandboxFailed"): Json {
  const { name, namespace, uid } = pod.metadata;
  const involvedObject = { kind: "Pod", name, namespace, uid };
  return { kind: "Event", metadata: { generateName: "test-", namespace }, involvedObject, reason, source };
}

async function podRules(t: Scene, agent: Api) {
  const pod = await t.waitForPhase(await t.labelledPod({ annotations: { theirs: "1" } }), "Running");
  await t.api.patch(pod, { metadata: { finalizers: ["example.com/theirs"] } });
  for (const key of ["stepwarden/finding", "stepwarden/progress", "workflows.argoproj.io/progress"]) {
    await allowed(agent.patch(pod, annotate(key)));
    await allowed(agent.patch(pod, annotate(key, null)));
  }
  await allowed(agent.patch(pod, hold, strategic));
  await allowed(agent.patch(pod, { metadata: { finalizers: ["example.com/theirs"] } }));
  await allowed(agent.patch(pod, { status: { message: "why" } }, status));

  const foreign = [
    annotate("stepwarden/keep", "true"),
    annotate("workflows.argoproj.io/outputs"),
    annotate("theirs", "2"),
    annotate("theirs", null),
    { metadata: { labels: { "workflows.argoproj.io/completed": "true" } } },
    { metadata: { finalizers: null } },
    { metadata: { finalizers: ["example.com/theirs", "example.com/more"] } },
    { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "x", uid: "x" }] } },
  ];
  for (const patch of foreign) await denied(agent.patch(pod, patch), "no metadata but its annotations");
  await denied(agent.patch(pod, annotate("theirs", "2"), status), "no metadata but its annotations");
  await denied(agent.patch(pod, annotate("workflows.argoproj.io/progress", "50%")), "only as N/M");
  await denied(agent.patch(pod, newImage, strategic), "nothing in a pod's spec");
  await denied(agent.patch(pod, deadline(60)), "nothing in a pod's spec");
  await denied(agent.patch(pod, { status: { phase: "Succeeded" } }, status), "nothing in a pod's status");
  await denied(agent.patch(pod, { status: { conditions: null } }, status), "nothing in a pod's status");
  await denied(agent.delete(pod), rbac);
  await denied(agent.logs(pod), rbac);
  await denied(agent.list("Secret"), rbac);
  await denied(agent.patch(ref("Node", nodeName), annotate("a")), rbac);

  await allowed(agent.patch(pod, deadline()));
  await t.waitForPhase(pod, "Failed");
}

async function whichPods(t: Scene, agent: Api, unbound: Api) {
  const keep = (value: string) => ({ "stepwarden/keep": value });
  const [own, kept, keptByLabel, foreign] = await Promise.all(
    [{ annotations: keep("False") }, { annotations: keep("true") }, { labels: keep("yes") }, unwatched].map((options) =>
      t.labelledPod({ ...options, spec: { nodeName } }),
    ),
  );
  const initialising = await t.argoPod({ ...slowInit(), spec: { nodeName } });
  const unstarted = await t.argoPod({ ...faults.missingSecret(), spec: { ...faults.missingSecret().spec, nodeName } });
  const far = await t.labelledPod(elsewhere(t));
  const unscheduled = await t.labelledPod({ spec: { schedulerName: "none" } });
  // The policy on evictions reads pods from the server's cache.
  const cached = async () => (await t.api.list("Pod", { resourceVersion: "0" })).map(({ metadata }) => metadata.uid);
  await eventually(async () => (await cached()).includes(unscheduled.metadata.uid));

  for (const [api, pod] of [
    [agent, far],
    [agent, unscheduled],
    [unbound, own],
    [unbound, unscheduled],
  ]) {
    const why = "only pods on the node that its token is bound to";
    await denied(api.patch(pod, annotate("stepwarden/finding")), why);
    await denied(api.patch(pod, deadline()), why);
    await denied(api.patch(pod, { status: { message: "why" } }, status), why);
    await denied(evict(api, pod), why);
  }
  for (const pod of [kept, keptByLabel, foreign]) {
    await denied(agent.patch(pod, deadline()), "only pods that it watches and that are not kept");
    await denied(evict(agent, pod), "only pods that it watches and that are not kept");
  }
  await denied(agent.patch(foreign, hold), "hold only pods that it watches");
  await denied(agent.evict(far), "must label its evictions");
  const atOnce = { deleteOptions: { gracePeriodSeconds: 0 } };
  await denied(evict(agent, unstarted, { deleteOptions: { gracePeriodSeconds: 5 } }), "no grace period but 0");
  await t.waitForContainer(initialising, "prepare", "running");
  for (const pod of [own, initialising]) await denied(evict(agent, pod, atOnce), "in which nothing runs");
  await allowed(evict(agent, unstarted, atOnce));
  await allowed(evict(agent, own, { deleteOptions: { preconditions: { uid: own.metadata.uid } } }));
  await t.api.waitGone(own);

  await allowed(agent.create(event(kept, { component: "stepwarden", host: nodeName })));
  await denied(agent.create(event(kept, { component: "kubelet", host: nodeName })), "as their source");
  await denied(agent.create(event(far, { component: "stepwarden", host: far.spec.nodeName })), "as their source");
  const evidence = event(far, { component: "stepwarden", host: nodeName }, "FailedCreatePodSandBox");
  await denied(agent.create(evidence), "as their reason");
}

async function taskResultRules(t: Scene, agent: Api) {
  const pod = await t.argoPod({ spec: { schedulerName: "none" } });
  const { apiVersion, kind, metadata: workflow } = ownerOf(pod);
  const labels = { "stepwarden/workflow": workflow.name };
  const ownerReferences = [{ apiVersion, kind, name: workflow.name, uid: workflow.uid }];
  const ours = (metadata = {}, fields = {}) => ({
    kind: "WorkflowTaskResult",
    metadata: { name: ownResultOf(pod).metadata.name, labels, ownerReferences, ...metadata },
    message: "why",
    ...fields,
  });
  const argoLabels = { labels: { ...labels, "workflows.argoproj.io/workflow": workflow.name } };
  await denied(agent.create(ours({ name: `${workflow.name}-123` })), "must be named");
  await denied(agent.create(ours({ ownerReferences: [] })), "owned by one Workflow");
  await denied(agent.create(ours(argoLabels)), "may hold only");
  await denied(agent.create(ours({ finalizers: ["stepwarden/hold"] })), "may hold only");
  await denied(agent.create(ours({}, { outputs: { result: "x" } })), "may hold only");
  await allowed(agent.create(ours({ annotations: { "stepwarden/pod-1": "{}" } })));
  await allowed(agent.patch(ours(), { ...annotate("stepwarden/evicted-1"), message: null }));
  await denied(agent.patch(ours(), { metadata: argoLabels }), "may hold only");
  await denied(agent.patch(ours(), annotate("theirs")), "may hold only");
  await denied(agent.delete(ours()), rbac);

  const executors = await t.executorResult(pod, { outputs: { result: "1" } });
  const lookAlike = await t.api.create({ ...ref("WorkflowTaskResult", "a-workflow-named-stepwarden"), outputs: {} });
  for (const result of [executors, lookAlike]) {
    await allowed(agent.patch(result, annotate("stepwarden/wake", "1")));
    await denied(agent.patch(result, annotate("theirs")), "only the progress and its wake annotation");
    await allowed(agent.patch(result, { progress: "3/10" }));
    await denied(agent.patch(result, { progress: null }), "only as N/M");
    await denied(agent.patch(result, { progress: "30%" }), "only as N/M");
    for (const patch of [{ outputs: { result: "2" } }, { outputs: null }, { message: "x" }, { metadata: { labels } }]) {
      await denied(agent.patch(result, patch), "only the progress");
    }
  }
}

/** An account with wide rights, which the agent's policies must leave as they are. */
async function otherUsers(t: Scene, release: Release) {
  await t.api.create({ ...ref("Role", "all"), rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }] });
  const subjects = [{ kind: "ServiceAccount", name: "default" }];
  await t.api.create({ ...ref("RoleBinding", "all"), roleRef: { kind: "Role", name: "all" }, subjects });
  const tenant = await release.as("default");
  await eventually(() => tenant.list("Pod"));
  for (const api of [tenant, t.api]) {
    const [pod, second] = await Promise.all([1, 2].map(() => t.labelledPod({ ...unwatched, ...elsewhere(t) })));
    await allowed(api.patch(pod, { ...annotate("workflows.argoproj.io/progress", "50%"), ...newImage }, strategic));
    await allowed(api.patch(pod, { status: { phase: "Running" } }, status));
    await allowed(api.create(event(pod, { component: "kubelet" })));
    await allowed(api.create({ ...ref("WorkflowTaskResult", pod.metadata.name), outputs: {} }));
    await allowed(api.evict(pod));
    await allowed(evict(api, second, { deleteOptions: { gracePeriodSeconds: 0 } }));
  }
}

clusterTest("the agent's token does the agent's work on its own node, and nothing else", async (t) => {
  const release = new Release(t);
  await release.apply({ config: { hold: { enabled: true } } });
  const agent = await release.asAgent();
  await Promise.all([
    podRules(t, agent),
    whichPods(t, agent, await release.as(release.name)),
    taskResultRules(t, agent),
    otherUsers(t, release),
  ]);

  const sweeper = await release.as("stepwarden-sweeper");
  const pod = await t.labelledPod({ spec: { schedulerName: "none" } });
  const why = "may only remove the finalizer";
  await denied(sweeper.patch(pod, hold), why);
  await t.api.patch(pod, { metadata: { finalizers: ["stepwarden/hold", "example.com/theirs"] } });
  await denied(sweeper.patch(pod, { metadata: { finalizers: null } }), why);
  await denied(sweeper.patch(pod, { metadata: { finalizers: ["example.com/theirs"] }, ...deadline() }), why);
  await denied(evict(sweeper, pod), rbac);
  await allowed(sweeper.patch(pod, { metadata: { finalizers: ["example.com/theirs"] } }));

  const policies = await t.api.list({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicy",
  });
  const own = policies.filter(({ metadata }) => metadata.name.includes(t.namespace));
  expect(own.map(({ status }) => status.typeChecking)).toEqual(Array(6).fill({}));
});

for (const enabled of [true, false]) {
  clusterTest(
    `a report-only install ${enabled ? "with" : "without"} policies reports, and can end no pod`,
    async (t) => {
      const release = new Release(t);
      const config = { rules: { SandboxFailed: { action: "end" } } };
      const notes = await release.apply({ reportOnly: true, admissionPolicies: { enabled }, config });
      expect(notes).toContain("It only reports.");
      const agent = await release.asAgent();
      const pod = await t.labelledPod({ spec: { nodeName } });
      await denied(evict(agent, pod), rbac);
      await denied(agent.delete(pod), rbac);
      await denied(agent.patch(pod, { status: { phase: "Failed" } }, status), rbac);
      await denied(agent.patch(pod, deadline()), enabled ? "only reports" : rbac);
      await denied(agent.patch(pod, newImage, strategic), enabled ? "only reports" : rbac);
      await denied(agent.patch(pod, hold), enabled ? "the hold is off" : rbac);
      expect(await outcomeOf(agent.patch(pod, annotate("stepwarden/progress")))).toMatch(enabled ? "allowed" : rbac);

      const broken = await t.labelledPod(faults.initOom());
      await t.waitForEvent(broken, "InitContainerOOMKilled");
      await eventually(async () => (await t.events(broken)).some(({ message }) => message.includes("never start")));
      await eventually(async () => (await release.exec("status", "--json")).includes('"report-only"'));
      expect((await t.api.get(broken)).spec.activeDeadlineSeconds).toBeUndefined();
    },
  );
}

clusterTest(
  "with a rule that raises, the agent's token can only raise memory and give that back, on its own node",
  async (t) => {
    const release = new Release(t);
    const config = { rules: { MemoryNearLimit: { action: "raise" } } };
    await release.apply({ config });
    const raising = await release.agent();
    const agent = await release.asAgent();
    const sizes = (request, limit, cpu = "10m") => ({ requests: { memory: request, cpu }, limits: { memory: limit } });
    const main = { resources: sizes("32Mi", "64Mi") };
    const resize = (pod, resources, api = agent) =>
      api.patch(pod, { spec: { containers: [{ name: "main", resources }] } }, { ...strategic, subresource: "resize" });
    const pod = await t.waitForPhase(await t.labelledPod({ main }), "Running");
    const restarts = { resizePolicy: [{ resourceName: "memory", restartPolicy: "RestartContainer" }] };
    await denied(resize(pod, sizes("16Mi", "48Mi")), "may not lower");
    await denied(resize(pod, sizes("32Mi", "128Mi")), "by as much as the limit");
    await denied(resize(pod, sizes("96Mi", "128Mi", "20m")), "nothing but the memory");
    await denied(resize(pod, { limits: { cpu: "1" } }), "nothing but the memory");
    const fragile = await t.labelledPod({ main: { ...main, ...restarts }, spec: { restartPolicy: "OnFailure" } });
    await denied(resize(await t.waitForPhase(fragile, "Running"), sizes("96Mi", "128Mi")), "restart nothing");
    const stranger = await t.waitForPhase(await t.labelledPod({ main, ...unwatched }), "Running");
    await denied(resize(stranger, sizes("96Mi", "128Mi")), "only pods that it watches");
    await denied(resize(await t.labelledPod({ main, ...elsewhere(t) }), sizes("96Mi", "128Mi")), "on the node");
    await allowed(resize(pod, sizes("96Mi", "128Mi")));
    await t.api.waitFor(pod, ({ status }) => status.containerStatuses[0].resources.limits.memory === "128Mi");
    await denied(resize(pod, sizes("32Mi", "64Mi")), "may not lower");

    const lent = await t.waitForPhase(await t.labelledPod({ main }), "Running");
    const declaring = (request, limit, name = "main") => `stepwarden/${name}/${request * 2 ** 20}/${limit * 2 ** 20}`;
    const resizeAs = (manager, resources) =>
      agent.request(
        "PATCH",
        `${agent.path(lent, "resize")}?fieldManager=${manager}`,
        { spec: { containers: [{ name: "main", resources }] } },
        "application/strategic-merge-patch+json",
      );
    await denied(resizeAs(declaring(16, 48), sizes("96Mi", "128Mi")), "may record as declared");
    await denied(resizeAs(declaring(32, 64, "other"), sizes("96Mi", "128Mi")), "may record as declared");
    await allowed(resizeAs(declaring(32, 64), sizes("96Mi", "128Mi")));
    await t.api.waitFor(lent, ({ status }) => status.containerStatuses[0].resources.limits.memory === "128Mi");
    await denied(resizeAs(declaring(96, 128), sizes("97Mi", "129Mi")), "may record as declared");
    await denied(resizeAs(declaring(32, 64), sizes("16Mi", "48Mi")), "may not lower");
    await denied(resizeAs(declaring(32, 64), sizes("16Mi", "128Mi")), "by as much as the limit");
    await denied(resizeAs(declaring(32, 64), sizes("32Mi", "256Mi")), "by as much as the limit");
    await denied(agent.patch(lent, { metadata: { managedFields: [{}] } }), "its record of a raise");
    await allowed(resizeAs(declaring(32, 64), sizes("32Mi", "128Mi")));
    await allowed(resizeAs(declaring(32, 64), sizes("32Mi", "64Mi")));
    // 0.1Gi is 107374182.4 bytes.
    const odd = await t.labelledPod({ main: { resources: sizes("32Mi", "0.1Gi") } });
    const request = String((32 + 204) * 2 ** 20 - 107374183);
    await allowed(resize(await t.waitForPhase(odd, "Running"), sizes(request, "204Mi")));

    await release.apply({ config, reportOnly: true });
    const reporting = await release.asAgent(raising);
    await denied(resize(pod, sizes("160Mi", "192Mi"), reporting), rbac);
  },
);
