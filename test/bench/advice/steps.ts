import type { V1Container, V1ResourceRequirements } from "@kubernetes/client-node";
import { container, type JobOptions } from "../../harness/workloads/pod.ts";

export interface Step extends Pick<JobOptions, "init" | "sidecars" | "spec" | "job"> {
  script: string;
  main: Partial<V1Container>;
  /** It requests at least four times the memory that it needs, and nothing forbids lowering that. */
  isOversized?: true;
  /** As it is declared, it is OOM-killed. */
  dies?: true;
  /** It runs in the namespace that has `LIMIT_RANGE`. */
  isRanged?: true;
  /** It runs beside a pod that would take every core. */
  hasNeighbour?: true;
}

export const LIMIT_RANGE = {
  type: "Container",
  min: { memory: "128Mi", cpu: "60m" },
  max: { memory: "2Gi" },
  maxLimitRequestRatio: { memory: "6" },
};

/** `dd` keeps its one block in memory for as long as the pipe's reader makes it wait. */
const hold = (mib: number | string, seconds = 10): string =>
  `dd if=/dev/zero bs=${mib}M count=1 2>/dev/null | (sleep ${seconds}; cat >/dev/null)`;
/** Each process uses just this much CPU time. */
export const burn = (seconds: number, processes = 1): string =>
  `(${`(ulimit -t ${seconds}; while :; do :; done) & `.repeat(processes)}wait) 2>/dev/null`;

/** Each is `memory`, or `memory/cpu`. */
function sized(requests?: string, limits?: string): { resources: V1ResourceRequirements } {
  const read = (text = ""): Record<string, string> =>
    Object.fromEntries(
      text.split("/").flatMap((amount, index) => (amount ? [[index ? "cpu" : "memory", amount]] : [])),
    );
  return { resources: { requests: read(requests), limits: read(limits) } };
}

const isOversized = true;
const ROOMY = sized("1Gi/50m", "1Gi");
const inMemory = (sizeLimit?: string) => ({ volumes: [{ name: "shm", emptyDir: { medium: "Memory", sizeLimit } }] });
const MOUNT = { volumeMounts: [{ name: "shm", mountPath: "/data" }] };
const told = (resource: string) => ({ name: "TOLD", valueFrom: { resourceFieldRef: { resource, divisor: "1Mi" } } });

/** These mostly wait, so they run side by side. */
export const MEMORY_STEPS: Record<string, Step> = {
  tiny: { script: "sleep 10", main: sized("512Mi/50m", "1Gi"), isOversized },
  flat: { script: hold(100), main: sized("1Gi/50m", "2Gi"), isOversized },
  large: { script: hold(400), main: sized("2Gi/50m", "4Gi"), isOversized },
  equal: { script: hold(120), main: ROOMY, isOversized },
  decimal: { script: hold(60), main: sized("500M/50m", "1G"), isOversized },
  unlimited: { script: hold(40), main: sized("512Mi"), isOversized },
  "best-effort": { script: hold(40), main: sized() },
  guaranteed: { script: hold(60), main: sized("512Mi/300m", "512Mi/300m") },
  stairs: { script: `${hold(50)} & sleep 3; ${hold(50, 7)} & sleep 3; ${hold(50, 4)}; wait`, main: ROOMY, isOversized },
  "early-spike": { script: `${hold(200, 0)}; sleep 10`, main: ROOMY, isOversized },
  "late-spike": { script: `sleep 10; ${hold(200, 0)}`, main: ROOMY, isOversized },
  children: { script: `for n in 1 2 3 4 5 6; do ${hold(20)} & done; wait`, main: ROOMY, isOversized },
  "page-cache": {
    script: "dd if=/dev/zero of=/scratch/f bs=1M count=100; sleep 10; cat /scratch/f >/dev/null",
    main: ROOMY,
    isOversized,
  },
  undersized: { script: hold(150), main: sized("32Mi/50m", "512Mi") },
  "near-limit": { script: hold(110), main: sized("128Mi/50m", "128Mi") },
  killed: { script: hold(90), main: sized("64Mi/50m", "64Mi"), dies: true },
  heap: {
    script: `[ $((TOLD / 4)) -ge 200 ] && ${hold(200)}`,
    main: { ...ROOMY, env: [told("limits.memory"), { name: "JAVA_TOOL_OPTIONS", value: "-XX:MaxRAMPercentage=25" }] },
    isOversized,
  },
  "reads-request": { script: "[ $TOLD -ge 512 ] && sleep 10", main: { ...ROOMY, env: [told("requests.memory")] } },
  "shared-memory": {
    script: "[ $(df -m /data | awk 'END {print $4}') -ge 512 ] && sleep 10",
    main: { ...ROOMY, ...MOUNT },
    spec: inMemory("1Gi"),
    isOversized,
  },
  staged: {
    script: hold(150),
    main: { ...ROOMY, ...MOUNT },
    init: [container("fetch", "dd if=/dev/zero of=/data/in bs=1M count=150; sleep 1", ROOMY, MOUNT)],
    spec: inMemory(),
  },
  "large-init": { script: hold(20), main: ROOMY, init: [container("unpack", hold(200, 1), ROOMY)], isOversized },
  sidecar: {
    script: hold(60),
    main: ROOMY,
    init: [container("proxy", `trap exit TERM; ${hold(30, 99)} & wait`, ROOMY, { restartPolicy: "Always" })],
    isOversized,
  },
  shards: {
    script: hold("$((JOB_COMPLETION_INDEX * 90 + 20))"),
    main: ROOMY,
    job: { completionMode: "Indexed", completions: 3, parallelism: 3 },
    isOversized,
  },
  "pod-level": { script: hold(100), main: sized("64Mi"), spec: sized("96Mi/50m", "512Mi") },
  "range-minimum": { script: hold(20), main: sized("512Mi/100m", "512Mi"), isRanged: true, isOversized },
  "range-ratio": { script: hold(20), main: sized("1Gi/100m", "2Gi"), isRanged: true, isOversized },
};

/** These run one at a time. */
export const CPU_STEPS: Record<string, Step> = {
  steady: { script: burn(4), main: sized("256Mi/1800m", "512Mi"), isOversized },
  "busy-phase": { script: `sleep 9; ${burn(2)}`, main: sized("256Mi/1", "512Mi"), hasNeighbour: true, isOversized },
  "late-burst": { script: `sleep 9; ${burn(2, 2)}`, main: sized("128Mi/1800m", "128Mi/1800m") },
  throttled: { script: burn(1), main: sized("256Mi/100m", "512Mi/250m") },
  "fills-node": { script: burn(2, 2), main: sized("128Mi/1050m", "128Mi/1050m") },
  "no-cpu-request": { script: `sleep 2; ${burn(2)}`, main: sized("256Mi", "512Mi"), isOversized },
};
