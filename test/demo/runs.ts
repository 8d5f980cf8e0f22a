import { CEILING_ANNOTATION, PROGRESS_ANNOTATION } from "../../proto/names.ts";
import type { Json } from "../harness/api.ts";
import type { Scene } from "../harness/scene.ts";
import { faults } from "../harness/workloads/faults.ts";
import { container, type JobOptions, untilReleased } from "../harness/workloads/pod.ts";

export interface Run extends JobOptions {
  name: string;
  /** What the demo says of it. */
  about: string;
}

const counting = (total: number, work = ":"): string =>
  `for n in $(seq ${total}); do ${work} || exit; sleep 1; echo $n/${total} >$PROGRESS_FILE; done`;

/** One process holds the memory, so that the OOM kill ends the step on cgroup v1 as it does on v2. */
const growing = (seconds: number, mibPerSecond: number): string =>
  `${counting(seconds, `dd if=/dev/zero bs=${mibPerSecond}M count=1 2>/dev/null`)} | dd of=/dev/null bs=1G count=1 iflag=fullblock`;

const sized = (memory: string, cpu: string, limit: string): JobOptions["main"] => ({
  resources: { requests: { memory, cpu }, limits: { memory: limit } },
});

const outgrowsItsLimit = { script: growing(32, 5), main: sized("96Mi", "50m", "128Mi") };

export const troubled = (registry: string): Run[] => [
  { name: "deploy", about: "Names an image tag that was never pushed.", ...faults.missingImage(`${registry}/app:v9`) },
  { name: "report", about: "Mounts a Secret that does not exist.", ...faults.missingSecret("smtp") },
  { name: "backfill", about: "Requests 9000Gi of memory, a typo for 9000Mi.", main: sized("9000Gi", "50m", "9000Gi") },
  {
    name: "migrate",
    about: "Has a bug.",
    script: `echo 'applying 0042_orders.sql'; echo 'ERROR: table "orders" does not exist'; exit 3`,
  },
];

export const working: Run[] = [
  {
    name: "train",
    about: "Is healthy, and asks for far more than it uses.",
    script: growing(40, 1),
    main: sized("1Gi", "500m", "2Gi"),
  },
  { name: "index", about: "Grows to 160Mi, under a limit of 128Mi.", ...outgrowsItsLimit },
  {
    name: "twin",
    about: "Is the same as index, but has opted out of raises.",
    ...outgrowsItsLimit,
    annotations: { [CEILING_ANNOTATION]: "128Mi" },
  },
  {
    name: "backup",
    about:
      "Loses its sandbox while it initialises: the demo kills it. Kubernetes would leave that pod Pending for ever.",
    init: [container("prepare", `trap 'exit 0' TERM; ${untilReleased}`)],
    script: counting(8),
    ignoresDisruption: true,
  },
];

export const overnight: Run = {
  name: "export",
  about: "Cannot reach its database.",
  script: "echo 'exporting orders'; sleep 2; echo 'ERROR: db.internal:5432: connection refused'; exit 1",
  job: { ttlSecondsAfterFinished: 0 },
};

/** Kills the sandbox of the Job's first pod, and lets the pod that replaces it run. */
export async function loseFirstPod(t: Scene, job: Json): Promise<Json> {
  const first = await t.podOf(job);
  await t.loseSandbox(first);
  await t.release(await t.podOf(job, [first]));
  return first;
}

export interface Row {
  name: string;
  state: string;
  /** As the agent has reported it. */
  progress?: string;
  hasEnded: boolean;
}

/** The state of the Job's latest pod. */
export function rowOf(name: string, pods: Json[]): Row {
  const pod = pods
    .filter(({ metadata }) => metadata.labels["job-name"] === name)
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
    .at(-1);
  if (!pod) return { name, state: "No pod", hasEnded: false };
  const { metadata, spec, status } = pod;
  const limit = spec.containers[0].resources.limits?.memory;
  const wasKilled = status.containerStatuses?.[0].state.terminated?.reason === "OOMKilled";
  const progress = metadata.annotations[PROGRESS_ANNOTATION];
  // The last value can arrive after the pod's phase does.
  const hasSucceeded = status.phase === "Succeeded" && /^(\d+)\/\1$/.test(progress);
  return {
    name,
    state: `${(wasKilled ? "OOMKilled" : status.phase).padEnd(11)}${limit ? `limit ${limit}` : ""}`.trimEnd(),
    progress,
    hasEnded: hasSucceeded || (status.phase === "Failed" && !metadata.deletionTimestamp),
  };
}
