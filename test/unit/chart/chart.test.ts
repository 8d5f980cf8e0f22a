import { describe, expect, test } from "bun:test";
import { rightsFor, SOURCES } from "../../../agent/node/catalog.ts";
import alerts from "../../../deploy/chart/files/alerts.yaml";
import dashboard from "../../../deploy/chart/files/dashboard.json";
import type { Json } from "../../harness/index.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { noHelm, ofKind, render } from "./render.ts";

const helmTest = test.skipIf(noHelm);
const podOf = (objects: Json[]) => ofKind(objects, "DaemonSet")[0].spec.template;
const configOf = (objects: Json[]): string => ofKind(objects, "ConfigMap")[0].data["config.json"];
const actions = (action: string, ...reasons: string[]) => Object.fromEntries(reasons.map((name) => [name, { action }]));
const noEnds = actions("report", "InitContainerOOMKilled", "SandboxLost", "SupersededAttempt");

/** What an account's bindings grant, as `namespace: verb resource`. The rights on Leases have their own tests. */
function rightsOf(objects: Json[], account = "stepwarden"): string[] {
  const bindings = objects.filter(
    ({ subjects, roleRef }) => subjects?.[0].name === account && !/-(doctor|log-room)$/.test(roleRef.name),
  );
  const rights = bindings.flatMap(({ roleRef, metadata: { namespace } }) =>
    ofKind(objects, roleRef.kind)
      .find(({ metadata }) => metadata.name === roleRef.name && metadata.namespace === namespace)
      .rules.flatMap(({ verbs, resources }: Json) =>
        verbs.map((v: string) => `${namespace ?? "*"}: ${v} ${resources}`),
      ),
  );
  return rights.sort();
}

describe.skipIf(noHelm).concurrent("rights follow the features", () => {
  const reporting = [
    ...["get pods", "list pods", "watch pods", "list events", "create events", "get taskruns", "get nodes"],
    "list resourcequotas",
    "create steplogs",
    ...["get", "create", "patch"].map((verb) => `${verb} workflowtaskresults`),
  ];
  const ending = ["patch pods", "patch pods/status", "create pods/eviction", "get jobs"];
  const unguarded = { admissionPolicies: { enabled: false } };
  test.each<[string, object, string[], string?]>([
    ["the defaults", {}, ending],
    ["reading Workflows", { config: { readWorkflows: true } }, [...ending, "get workflows"]],
    ["reportOnly", { reportOnly: true, config: { rules: actions("end", "VolumeStuck") } }, ["patch pods"]],
    ["no rule that ends", { config: { rules: noEnds } }, ["patch pods"]],
    ["one rule that ends", { config: { rules: { ...noEnds, ...actions("end", "ExecutorHung") } } }, ending],
    ["one rule that fails", { config: { rules: { ...noEnds, ...actions("fail", "StartupBlocked") } } }, ending],
    ["reportOnly over fail", { reportOnly: true, config: { rules: actions("fail", "VolumeStuck") } }, ["patch pods"]],
    ["reportOnly without policies", { reportOnly: true, ...unguarded }, []],
    ["reportOnly before 1.30", { reportOnly: true }, [], "1.29.9"],
    ["reportOnly on a vendor's 1.30", { reportOnly: true }, ["patch pods"], "1.30.0-eks-1"],
    ["the patch asked for", { reportOnly: true, ...unguarded, rbac: { unguardedPodPatch: true } }, ["patch pods"]],
  ])("%s", async (...[, values, more, version = "1.34.0"]) => {
    const objects = await render(values, `--kube-version=${version}`);
    expect(rightsOf(objects)).toEqual([...reporting, ...more].map((right) => `*: ${right}`).sort());
  });

  const endsIn = (...namespaces: string[]) => ({ namespaces, rules: actions("end", "SandboxLost") });
  const raisesIn = (...namespaces: string[]) => ({ namespaces, rules: actions("raise", "MemoryNearLimit") });
  const sparesIn = (...namespaces: string[]) => ({ namespaces, rules: noEnds });

  test.each<[string, object, string[]]>([
    ["names alone", { policies: [endsIn("a", "b")] }, ["a", "b"]],
    ["a pattern", { policies: [endsIn("a", "ci-*")] }, ["*"]],
    ["a pattern among the watched", { namespaces: ["a", "ci-1"], policies: [endsIn("ci-*")] }, ["ci-1"]],
    ["an earlier policy", { policies: [sparesIn("*b"), endsIn("a", "b")] }, ["a"]],
    ["an exclusion", { excludeNamespaces: ["a*"], policies: [endsIn("a", "b")] }, ["b"]],
    ["nothing left", { excludeNamespaces: ["a"], policies: [endsIn("a")] }, []],
  ])("the right to evict follows the policies: %s", async (_, config, namespaces) => {
    const rights = rightsOf(await render({ config: { rules: noEnds, ...config } }));
    expect(rights.filter((right) => right.endsWith("eviction"))).toEqual(
      namespaces.map((namespace) => `${namespace}: create pods/eviction`),
    );
  });

  test("without admission policies, pods may be patched only where a rule ends them", async () => {
    const rights = rightsOf(await render({ ...unguarded, config: { rules: noEnds, policies: [endsIn("a")] } }));
    expect(rights.filter((right) => right.endsWith("patch pods"))).toEqual(["a: patch pods"]);
  });

  test("reportOnly reaches into every policy", async () => {
    const policies = [endsIn("a"), raisesIn("b"), { namespaces: ["c"], rules: { SandboxLost: { after: "1h" } } }];
    const objects = await render({ reportOnly: true, config: { policies } });
    expect(rightsOf(objects)).toEqual([...reporting, "patch pods"].map((right) => `*: ${right}`).sort());
    const config = await parseConfig(JSON.parse(configOf(objects)));
    expect(config.policies.map(({ rules }) => rules)).toEqual(
      ["SandboxLost", "MemoryNearLimit", "SandboxLost"].map((reason) => ({ [reason]: config.rules[reason] })),
    );
  });

  test.each([
    ...[
      {},
      { readWorkflows: true },
      { rules: noEnds },
      { rules: { ...noEnds, ...actions("fail", "StartupBlocked") } },
      { namespaces: ["ci"] },
    ],
    { rules: noEnds, policies: [sparesIn("b"), endsIn("a", "b"), raisesIn("c*")] },
    { namespaces: ["a", "b", "c"], excludeNamespaces: ["c"], policies: [sparesIn("a"), raisesIn("*")] },
  ])("with %j, the chart grants exactly what the agent's parts declare", async (config) => {
    const declared = rightsFor(await parseConfig(config)).flatMap(({ verbs, resource, subresource, scopes }) =>
      (scopes ?? config.namespaces ?? [undefined]).flatMap((scope) =>
        verbs.map((verb) => `${scope ?? "*"}: ${verb} ${[resource.plural, subresource].filter(Boolean).join("/")}`),
      ),
    );
    const isImplied = (right) => !right.startsWith("*") && declared.includes(right.replace(/^[^:]+/, "*"));
    const distinct = (rights) => [...new Set(rights)].filter((right) => !isImplied(right)).sort();
    expect(distinct(rightsOf(await render({ config })))).toEqual(distinct(declared));
  });

  test("the host's folders that are mounted read-only are those that the sources declare", async () => {
    const { volumes, containers } = podOf(await render()).spec;
    const mounted = containers[0].volumeMounts
      .filter(({ name, readOnly }) => readOnly && volumes.find((volume) => volume.name === name).hostPath)
      .map(({ name }) => name);
    expect(new Set(mounted)).toEqual(new Set(SOURCES.flatMap(({ mounts = [] }) => mounts)));
  });

  test("with namespaces, the rest of the cluster gives only nodes and a Node's Events", async () => {
    const objects = await render({ config: { namespaces: ["ci", "2024", "ci"], hold: { enabled: true } } });
    const inEach = (rights: string[]) => ["2024", "ci"].flatMap((name) => rights.map((right) => `${name}: ${right}`));
    const local = inEach([...reporting, ...ending].filter((right) => right !== "get nodes"));
    expect(rightsOf(objects)).toEqual([...local, "*: get nodes", "default: create events"].sort());
    expect(rightsOf(objects, "stepwarden-sweeper")).toEqual(inEach(["list pods", "patch pods"]));
    expect(ofKind(objects, "Role").map(({ metadata }) => metadata.namespace)).toContain("2024");
  });

  test("the hold is refused where it would let a report-only install end pods", async () => {
    const values = { reportOnly: true, ...unguarded, config: { hold: { enabled: true } } };
    await expect(render(values)).rejects.toThrow("rbac.unguardedPodPatch");
  });
});

describe.skipIf(noHelm).concurrent("the configuration", () => {
  test("reaches the agent as compact JSON, with a bare `off` as it was meant", async () => {
    const values = "config:\n  rules:\n    SandboxLost: {action: off}\n    VolumeStuck:\n  breaker: {pods: 1000}\n";
    const text = configOf(await render(values));
    expect(text).toBe(JSON.stringify(JSON.parse(text)));
    const { rules, breaker } = await parseConfig(JSON.parse(text));
    expect([rules.SandboxLost.action, rules.VolumeStuck.action, breaker.pods]).toEqual(["off", "report", 1000]);
  });

  test("under reportOnly ends nothing, reports no later, and keeps what is off", async () => {
    const given = { SandboxFailed: { action: "end", after: "1h" }, SandboxLost: { action: "off" } };
    const { rules } = await parseConfig(
      JSON.parse(configOf(await render({ reportOnly: true, config: { rules: given } }))),
    );
    expect(Object.values(rules).filter(({ action }) => action === "end")).toEqual([]);
    expect(rules).toMatchObject({ SandboxFailed: { reportAfterMs: 0 }, SandboxLost: { action: "off" } });
  });

  test("restarts the agents when it changes, and only then", async () => {
    const variants = [{}, { dashboard: { enabled: true } }, { config: { logLevel: "debug" } }];
    const [base, same, changed] = await Promise.all(variants.map(async (values) => podOf(await render(values))));
    expect(same).toEqual(base);
    expect(changed.metadata.annotations).not.toEqual(base.metadata.annotations);
  });

  test.each<[object, string]>([
    [{ rules: { sandboxFailed: {} } }, "sandboxFailed"],
    [{ rules: { SandboxFailed: { after: 600 } } }, "after"],
    [{ rules: { SandboxFailed: { action: true } } }, "action"],
    [{ rules: { ContainerOOMKilled: { action: "end" } } }, "action"],
    [{ hold: { for: "10 minutes" } }, "for"],
    [{ namespaces: ["Prod"] }, "namespaces"],
    [{ excludeNamespaces: ["a') || true || ('"] }, "excludeNamespaces"],
    [{ policies: [{ namespaces: ["ci-.+"] }] }, "namespaces"],
    [{ policies: [{ rules: {} }] }, "namespaces"],
    [{ policies: [{ namespaces: ["a"], rules: { NodeUnhealthy: { action: "off" } } }] }, "NodeUnhealthy"],
    [{ limits: { evictionsPerStep: 11 } }, "evictionsPerStep"],
    [{ journal: { maxSize: "64" } }, "maxSize"],
  ])("%j is refused by Helm as by the agent", async (config, key) => {
    await expect(render({ config })).rejects.toThrow(new RegExp(`schema[^]*config[^]*${key}`));
    await expect(parseConfig(config)).rejects.toThrow(key);
  });
});

describe.skipIf(noHelm).concurrent("the pod", () => {
  test("is unprivileged, and writes only to its state folder", async () => {
    const { spec } = podOf(await render({ kubeletDir: "/var/lib/k0s/kubelet/" }));
    const [{ securityContext, volumeMounts }] = spec.containers;
    expect(securityContext).toEqual({
      runAsUser: 0,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ["ALL"], add: ["DAC_READ_SEARCH"] },
    });
    expect(Object.keys(spec).filter((key) => key.startsWith("host"))).toEqual([]);
    const mounts = spec.volumes.flatMap(({ name, hostPath }: Json) => {
      const { readOnly, mountPropagation } = volumeMounts.find((mount: Json) => mount.name === name);
      return hostPath ? [[hostPath.path, readOnly, mountPropagation]] : [];
    });
    expect(mounts).toEqual([
      ["/var/lib/k0s/kubelet/pods", true, "HostToContainer"],
      ["/var/log/pods", true, undefined],
      ["/sys/fs/cgroup", true, "HostToContainer"],
      ["/var/lib/stepwarden", undefined, undefined],
    ]);
  });

  test("without the kubelet's folder, has no capability and mounts only the cgroups and its state", async () => {
    const objects = await render({ mountKubeletDir: false });
    const { containers, volumes } = podOf(objects).spec;
    expect(containers[0].securityContext.capabilities).toEqual({ drop: ["ALL"] });
    expect(volumes.flatMap(({ hostPath }) => hostPath?.path ?? [])).toEqual(["/sys/fs/cgroup", "/var/lib/stepwarden"]);
    expect(containers[0].volumeMounts.map(({ name }) => name)).toEqual(volumes.map(({ name }) => name));
    expect(await parseConfig(JSON.parse(configOf(objects)))).toMatchObject({ readKubeletDir: false });
  });

  test.each([
    [{ mountPodLogs: false }, false],
    [{ mountKubeletDir: false }, false],
    [{ mountKubeletDir: false, mountPodLogs: true }, true],
  ])("with %j, it can read and keep logs: %j", async (values, can) => {
    const objects = await render(values);
    const room = ofKind(objects, "Role").find(({ metadata }) => metadata.name.endsWith("-log-room"));
    expect(podOf(objects).spec.volumes.some(({ name }) => name === "logs")).toBe(can);
    expect(rightsOf(objects).includes("*: create steplogs")).toBe(can);
    expect(room?.rules[0].resourceNames).toEqual(can ? ["stepwarden-recorder-logs"] : undefined);
    expect((await parseConfig(JSON.parse(configOf(objects)))).readPodLogs).toBe(can);
  });

  test("with mountProc, it reads the node's /proc, and gains nothing else", async () => {
    const [plain, spec] = [podOf(await render({})).spec, podOf(await render({ mountProc: true })).spec];
    const [{ args, volumeMounts, securityContext }] = spec.containers;
    expect(JSON.stringify(plain)).not.toContain("proc");
    expect(args).toContain("--proc-dir=/host/proc");
    expect(volumeMounts).toContainEqual({ name: "proc", mountPath: "/host/proc", readOnly: true });
    expect([spec.hostPID, securityContext]).toEqual([undefined, plain.containers[0].securityContext]);
  });

  test("is privileged for the kernel log", async () => {
    const [{ securityContext }] = podOf(await render({ config: { kernelLog: true } })).spec.containers;
    expect(securityContext).toEqual({ runAsUser: 0, readOnlyRootFilesystem: true, privileged: true });
  });

  test("takes the image, and a priority class of the cluster's", async () => {
    const objects = await render({ image: { repository: "a.example/s", tag: 20250101 }, priorityClassName: "high" });
    expect(podOf(objects).spec).toMatchObject({
      priorityClassName: "high",
      containers: [{ image: "a.example/s:20250101" }],
    });
    expect(ofKind(objects, "PriorityClass")).toEqual([]);
  });

  test.each<[object, string]>([
    [{ kubeletdir: "/k" }, "kubeletdir"],
    [{ kubeletDir: "var/lib/kubelet" }, "kubeletDir"],
    [{ stateDir: "/" }, "stateDir"],
    [{ mountKubeletDir: false, config: { kernelLog: true } }, "privileged"],
    [{ mountPodLogs: false, config: { policies: [{ namespaces: ["a"], history: { logs: true } }] } }, "mountPodLogs"],
    [{ priorityClass: null }, "schema[^]*priorityClass"],
    [{ serviceAccount: { create: false } }, "serviceAccount.name"],
    [{ updateStrategy: { rollingUpdate: { maxSurge: 1 } } }, "maxSurge"],
  ])("is not rendered from %j", async (values, key) => {
    await expect(render(values)).rejects.toThrow(new RegExp(`exited 1:[^]*${key}`));
  });
});

helmTest("the policies guard the account that the pod uses, whatever the names", async () => {
  const objects = await render({ serviceAccount: { name: "mine" }, fullnameOverride: "x".repeat(70) }, "--no-hooks");
  expect(podOf(objects).spec.serviceAccountName).toBe("mine");
  const conditions = ofKind(objects, "ValidatingAdmissionPolicy").map(({ spec }) => spec.matchConditions[0].expression);
  expect(conditions).toEqual(Array(7).fill("request.userInfo.username == 'system:serviceaccount:stepwarden:mine'"));
});

helmTest("a long name leaves room for the CronJob's suffix, and the sweeper waits as long as the agent", async () => {
  const config = { hold: { enabled: true, for: "3m" }, namespaces: ["b", "a"] };
  const [{ metadata, spec }] = ofKind(await render({ fullnameOverride: "x".repeat(70), config }), "CronJob");
  expect(metadata.name).toHaveLength(52);
  expect(spec.jobTemplate.spec.template.spec.containers[0].args).toEqual(["sweep", "--after=3m", "--namespace=a,b"]);
});

helmTest("the PodMonitor selects the agents' port, and the alerts and the dashboard arrive whole", async () => {
  const on = { enabled: true, labels: { release: "monitoring" } };
  const objects = await render({ podMonitor: on, prometheusRule: on, dashboard: on });
  const [monitor] = ofKind(objects, "PodMonitor");
  expect(podOf(objects).metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(monitor.spec.podMetricsEndpoints[0].port).toBe(podOf(objects).spec.containers[0].ports[0].name);
  expect(monitor.metadata.labels.release).toBe("monitoring");
  expect(ofKind(objects, "PrometheusRule")[0].spec).toEqual(alerts);
  expect(JSON.parse(ofKind(objects, "ConfigMap")[1].data["stepwarden.json"])).toEqual(dashboard);
});

helmTest("an install that goes without annotations on purpose raises no alert for that", async () => {
  const values = { prometheusRule: { enabled: true }, reportOnly: true, admissionPolicies: { enabled: false } };
  const rules = ofKind(await render(values), "PrometheusRule")[0].spec.groups.flatMap((group: Json) => group.rules);
  expect(rules.find(({ alert }: Json) => alert === "StepwardenDegraded").expr).toContain('part!~"api|annotation"');
});

describe.skipIf(noHelm).concurrent("the policy that keeps a failed pod's cause", () => {
  test.each<[string[], string[], object]>([
    [[], [], {}],
    [["v1beta1"], ["v1beta1"], {}],
    [["v1"], ["v1beta1", "v1"], {}],
    [[], ["v1"], { reportOnly: true }],
    [[], ["v1"], { admissionPolicies: { enabled: false } }],
  ])("is installed as %j where the cluster offers %j, with %j", async (installed, offered, values) => {
    const group = "admissionregistration.k8s.io";
    const flags = offered.map((version) => `--api-versions=${group}/${version}/MutatingAdmissionPolicy`);
    expect(ofKind(await render(values, ...flags), "MutatingAdmissionPolicy")).toMatchObject(
      installed.map((version) => ({ apiVersion: `${group}/${version}`, spec: { failurePolicy: "Ignore" } })),
    );
  });
});
