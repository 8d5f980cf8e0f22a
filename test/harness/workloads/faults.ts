import { container, forever, memoryLimit, type PodOptions, untilReleased } from "./pod.ts";

/** `tail` keeps a line that never ends in memory. The bound protects the host where no limit applies. */
export const exhaustMemory = "(ulimit -v 400000; tail /dev/zero)";

/** The pauses let the runtime start watching for the kill, and learn of it before the container exits. */
const survivedOom = `sleep 2; ${exhaustMemory}; sleep 2; exit 0`;

/** Options that give any kind of pod a real fault: `t.argoPod({ ...faults.initOom(), step: "train" })`. */
export const faults = {
  /** Dead: the init container ends as OOMKilled with exit code 0. */
  initOom: (limit = "32Mi", name = "prepare"): PodOptions => ({
    init: [container(name, survivedOom, memoryLimit(limit))],
  }),
  /** The same with no limit on the container, once `t.starve(pod)` is called. */
  initOomWithoutLimit: (name = "prepare"): PodOptions => ({
    init: [container(name, `${untilReleased}; ${survivedOom}`)],
  }),
  /** Healthy until `t.loseSandbox(pod)`, and dead from then on. It exits 0 when the kubelet stops it. */
  sandboxLost: (name = "prepare"): PodOptions => ({
    init: [container(name, `trap 'exit 0' TERM; ${forever} & wait`)],
  }),
  /** The sandbox is OOM-killed again and again. Every container needs the limit, or the pod has none. */
  sandboxOom: (): PodOptions => ({ everyContainer: memoryLimit("100k") }),
  /** The runtime refuses the sandbox. */
  badSysctl: (): PodOptions => ({
    spec: { securityContext: { sysctls: [{ name: "net.ipv4.ip_local_port_range", value: "9 1" }] } },
  }),
  /** Running and Ready, with a child process gone. */
  childOom: (limit = "32Mi"): PodOptions => ({
    script: `sleep 2; ${exhaustMemory}; ${forever}`,
    main: memoryLimit(limit),
  }),
  /** The main container ends as OOMKilled. */
  mainOom: (limit = "32Mi"): PodOptions => ({
    script: `sleep 2; ${exhaustMemory}; sleep 1; exit 137`,
    main: memoryLimit(limit),
  }),
  /** A volume that cannot be mounted until the Secret is created. */
  missingSecret: (secretName = "absent"): PodOptions => ({
    main: { volumeMounts: [{ name: "secret", mountPath: "/secret" }] },
    spec: { volumes: [{ name: "secret", secret: { secretName } }] },
  }),
  /** The node has no route out, and this registry is its own loopback. */
  missingImage: (image = "127.0.0.1:1/absent:1"): PodOptions => ({ main: { image } }),
};

/** The healthy look-alike of the init faults: it initialises until `t.release(pod)`. */
export const slowInit = (name = "prepare"): PodOptions => ({ init: [container(name, untilReleased)] });
