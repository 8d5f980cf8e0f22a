import { cause, Explainer, emptyRegistry } from "../harness/explainer.ts";
import { clusterTest, eventually, faults, images, ref } from "../harness/index.ts";

const explainerOf = (t) => new Explainer(t.node, t.namespace);
const failed = (causeClass, ...why) => ({ verdict: "failed", cause: { ...cause(...why), class: causeClass } });

clusterTest("a claim of no StorageClass is stuck, and one that waits for its driver is waiting", async (t) => {
  const slow = {
    apiVersion: "storage.k8s.io/v1",
    ...ref("StorageClass", t.namespace),
    provisioner: "example.com/slow",
  };
  await t.api.create(slow);
  t.defer(() => t.api.delete(slow));
  for (const [name, storageClassName] of Object.entries({ typo: "fast-ssd", late: t.namespace })) {
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await t.api.create({ apiVersion: "v1", ...ref("PersistentVolumeClaim", name), spec });
    await t.job({ name, spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: name } }] } });
  }
  const explain = explainerOf(t);
  await explain.says("typo", { verdict: "stuck", cause: cause("ClaimUnbound", '"fast-ssd" does not exist') });
  await explain.says("late", { verdict: "waiting", code: 0, cause: cause("ClaimUnbound", "example.com/slow") });
  await explain.lists({ typo: "stuck ClaimUnbound", late: "waiting ClaimUnbound" });
});

clusterTest("a Job that reaches its deadline without a pod has the quota as its cause", async (t) => {
  const quota = { apiVersion: "v1", ...ref("ResourceQuota", "team"), spec: { hard: { pods: "0" } } };
  await t.api.create(quota);
  await t.api.waitFor(quota, ({ status }) => status.used);
  await t.job({ name: "load", job: { activeDeadlineSeconds: 3 } });
  await explainerOf(t).says("load", { ...failed("resources", "QuotaExceeded"), notes: [cause("TimedOut")] });
});

clusterTest("a Job whose pod is gone has the cause that the pod's Events give", async (t) => {
  const registry = await emptyRegistry(t.node, t.dir);
  t.defer(registry.stop);
  const held = {
    tag: [faults.missingImage(`${registry.host}/app:v9`), "Failed"],
    huge: [{ main: { resources: { requests: { memory: "900Gi" } } } }, "FailedScheduling"],
    slow: [{}, "Started"],
    drained: [{ job: { backoffLimit: 0 } }, "Started"],
  };
  const end = async ([name, [options, reason]]) => {
    const job = await t.job({ name, ...options });
    const pod = await t.podOf(job);
    const fieldSelector = `involvedObject.name=${pod.metadata.name},reason=${reason}`;
    await eventually(async () => (await t.api.list("Event", { fieldSelector })).length > 0);
    await (name === "drained" ? t.api.evict(pod) : t.api.patch(job, { spec: { activeDeadlineSeconds: 1 } }));
    await t.api.waitGone(pod);
  };
  await Promise.all(Object.entries(held).map(end));
  const explain = explainerOf(t);
  await explain.says("tag", failed("definition", "ImagePullFailed", "/app:v9"));
  await explain.says("huge", failed("resources", "Unschedulable", "Insufficient memory"));
  await explain.says("slow", failed("step", "TimedOut"));
  await explain.says("drained", failed("infrastructure", "PodDisrupted"));
});

clusterTest("a CronJob that misses its starts says so, and one that keeps them does not", async (t) => {
  const cronJob = (name, spec) => {
    const containers = [{ name: "main", image: images.busybox, command: ["true"] }];
    const template = { spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers } };
    return t.api.create({
      ...ref("CronJob", name),
      spec: { schedule: "* * * * *", jobTemplate: { spec: { template } }, ...spec },
    });
  };
  const lastScheduleTime = new Date(Math.floor(Date.now() / 60_000 - 15) * 60_000).toISOString();
  for (const [name, startingDeadlineSeconds] of Object.entries({ late: 0, kept: 120 })) {
    const made = await cronJob(name, { startingDeadlineSeconds, timeZone: "Asia/Kolkata" });
    // This stands in for a quarter of an hour in which nobody has edited it.
    await t.api.patch(made, { status: { lastScheduleTime } }, { subresource: "status" });
    await t.api.patch(made, { metadata: { managedFields: [{}] } });
  }
  const explain = explainerOf(t);
  await explain.says("late", { verdict: "stuck", code: 1, cause: cause("ScheduleMissed", "startingDeadlineSeconds") });
  await explain.says("kept", { verdict: "succeeded", code: 0, notes: [] });
  await explain.lists({ late: "stuck ScheduleMissed" });
});
