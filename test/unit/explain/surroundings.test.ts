import { expect, test } from "bun:test";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { POD } from "../../../agent/model/kinds.ts";
import { readLogEnd } from "../../../agent/model/log/log-end.ts";
import { toFindingAnswer } from "../../../agent/runs/answer.ts";
import { readSetup } from "../../../agent/runs/read-setup.ts";
import { RunIndex } from "../../../agent/runs/run-index.ts";
import { runPodOf } from "../../../agent/runs/run-pod.ts";
import { judge } from "../../../agent/runs/verdict.ts";
import { ask, at, cause, DEFAULTS, exited, meta, NOW_MS, pod, show, waiting } from "./objects.ts";

const WATCHED = meta("p", undefined, { labels: { "stepwarden/watch": "true" } });

function failing(log, { code = 1, spec = {}, others = [], ...main } = {}) {
  const containers = [{ name: "main", image: "app:1", ...main }, ...others];
  return { pods: [pod(WATCHED, "Failed", { main: exited(code) }, { spec: { containers, ...spec } })], log };
}

/** Every case also holds whoever has only the agent's report, and not the log, to the same cause. */
async function causeFor(log, options?, usageOfPod = {}) {
  const objects = failing(log, options);
  const [failed] = objects.pods;
  const annotate = (containers) => {
    const usage = { version: 1, containers, template: "p", step: "p", pod: usageOfPod };
    failed.metadata = { ...WATCHED, annotations: { "stepwarden/usage": JSON.stringify(usage) } };
  };
  annotate([]);
  const live = (await ask("pod/p", objects)).cause;
  const { folders } = snapshotOf(failed).containers.find(({ name }) => name === "main");
  annotate([{ name: "main", role: "main", logEnd: readLogEnd(log.split("\n"), folders) }]);
  const index = new RunIndex(new Map());
  index.addPod(runPodOf(failed, snapshotOf));
  const { cause } = judge(index, { kind: POD, namespace: "ci", name: "p" }, DEFAULTS, NOW_MS);
  expect(toFindingAnswer(cause)).toEqual(live);
  return live;
}

const mounted = (mountPath, source, { spec = {}, ...more } = {}, mount = {}) => ({
  volumeMounts: [{ name: "v", mountPath, ...mount }],
  spec: { volumes: [{ name: "v", ...source }], ...spec },
  ...more,
});
const sh = (script) => ({ command: ["sh", "-c", script] });
const limit = (memory) => ({ resources: { limits: { memory } } });
const variable = (name, value) => ({ env: [{ name, value }] });
const DISK = { emptyDir: {} };
const MEMORY = { emptyDir: { medium: "Memory", sizeLimit: "8Mi" } };
const CLAIM = { persistentVolumeClaim: { claimName: "data" } };
const USER = { securityContext: { runAsUser: 1001 } };
const LOCKED = { securityContext: { readOnlyRootFilesystem: true } };
const SHM_USER = sh("load /dev/shm/batch");
const BUILD = { name: "build", workingDir: "/work/app", volumeMounts: [{ name: "v", mountPath: "/work" }], ...USER };
const HEAP = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n\tat A.main(A.java:3)';
const TORCH = `RuntimeError: DataLoader worker (pid 9) is killed by signal: Bus error. It is possible that dataloader's workers are out of shared memory. Please try to raise your shared memory limit.
The above exception was the direct cause of the following exception:
Traceback (most recent call last):
  File "train.py", line 1, in <module>
RuntimeError: DataLoader worker (pid(s) 9) exited unexpectedly`;
const CHAINED = `OSError: [Errno 28] No space left on device: '/data/a'
The above exception was the direct cause of the following exception:
Traceback (most recent call last):
  File "save.py", line 1, in <module>
RuntimeError: cannot save`;

// biome-ignore format: one case a line.
test.each([
  ["loader process died: Bus error", SHM_USER, "SharedMemoryFull", "default size of 64Mi"],
  ["", { ...SHM_USER, code: 135 }, "SharedMemoryFull", "64Mi"],
  [TORCH, {}, "SharedMemoryFull", "64Mi"],
  [TORCH, mounted("/dev/shm", MEMORY), "SharedMemoryFull", "sizeLimit of 8Mi"],
  ["dd: error writing '/dev/shm/a': No space left on device\n65+0 records in", {}, "SharedMemoryFull", "64Mi"],
  ["cat: write error: No space left on device", mounted("/s", MEMORY, sh("cat a >/s/a")), "DiskFull", '"v" is full at'],
  [CHAINED, mounted("/data", CLAIM), "DiskFull", 'volume "v"'],
  ["write /database/a: no space left on device", mounted("/data", CLAIM), "DiskFull", "node's disk"],
  [HEAP, { ...variable("JAVA_TOOL_OPTIONS", "-XX:MaxRAMPercentage=25"), ...limit("320Mi") }, "HeapExhausted", "its 320Mi memory limit"],
  [HEAP, { ...variable("JAVA_TOOL_OPTIONS", "-Xmx1g"), ...sh("java -Xmx64m -XX:MaxRAMPercentage=50 A") }, "HeapExhausted", "-Xmx64m sets"],
  [HEAP, { ...variable("_JAVA_OPTIONS", "-Xmx1g"), ...sh("java -Xmx64m A") }, "HeapExhausted", "-Xmx1g in _JAVA_OPTIONS"],
  [`${HEAP}\n${"closed a pool\n".repeat(30)}`, {}, "HeapExhausted", "shows no size"],
  ["FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory", variable("NODE_OPTIONS", "--max-old-space-size=16"), "HeapExhausted", "size=16 in NODE_OPTIONS"],
  ["fatal error: runtime: out of memory", limit("1Gi"), "HeapExhausted", "was refused"],
  ["touch: /tmp/x: Read-only file system", LOCKED, "ReadOnlyFilesystem", "to /tmp"],
  ["FileNotFoundError: [Errno 2] No usable temporary directory found in ['/tmp']", LOCKED, "ReadOnlyFilesystem", "to /tmp"],
  ["Error: EROFS: read-only file system, open '/etc/app/a'", mounted("/etc/app", { configMap: { name: "a" } }, LOCKED), "ReadOnlyFilesystem", 'volume "v"'],
  ["sh: can't create out: Read-only file system", mounted("/in", CLAIM, { workingDir: "/in" }, { readOnly: true }), "ReadOnlyFilesystem", "/in"],
  ["sh: can't create app/main.txt: Permission denied", mounted("/src", DISK, { ...USER, workingDir: "/src", others: [BUILD] }), "PermissionDenied", 'user 1001, and /src/app belongs to root because it is the workingDir of "build"'],
  ["java.io.FileNotFoundException: /data/a (Permission denied)", mounted("/data", CLAIM, USER), "PermissionDenied", "no fsGroup"],
  ["mkdir /src/a/b: permission denied", mounted("/src", DISK, { ...USER, spec: { initContainers: [{ name: "clone", volumeMounts: BUILD.volumeMounts }] } }), "PermissionDenied", '"clone" writes as another user'],
  ["PermissionError: [Errno 13] Permission denied: '/.cache'", { spec: USER }, "PermissionDenied", "in its image"],
  ["exec /app/run: exec format error", { code: 255 }, "NotExecutable", "another architecture"],
  ["exec /app/run.sh: no such file or directory", { code: 255 }, "NotExecutable", "interpreter"],
  ["run.sh: line 1: \r: not found", { code: 127 }, "NotExecutable", "CRLF"],
  ["app: error while loading shared libraries: libssl.so.3: cannot open shared object file", { code: 127 }, "NotExecutable", "shared library"],
])("the log and the spec agree on %j", async (log, options, reason, summary) => {
  expect(await causeFor(log, options)).toMatchObject(cause(reason, summary));
});

// biome-ignore format: one case a line.
test.each([
  ["Bus error", mounted("/dev/shm", { emptyDir: { medium: "Memory" } }, SHM_USER)],
  ["Bus error", { ...SHM_USER, spec: { hostIPC: true } }],
  ["Bus error", { ...SHM_USER, ...limit("48Mi") }],
  ["ERROR:  out of shared memory", {}],
  ["dd: error writing '/dev/full': No space left on device", {}],
  ["OSError: [Errno 28] No space left on device", {}],
  ["inotify_add_watch /data/a: no space left on device", mounted("/data", CLAIM)],
  ["remote: fatal: /data/a: No space left on device", mounted("/data", CLAIM)],
  ["AssertionError: expected '/data/a: No space left on device'", mounted("/data", CLAIM)],
  ["java.lang.OutOfMemoryError: unable to create native thread", sh("java -Xmx64m A")],
  ["torch.OutOfMemoryError: CUDA out of memory.", {}],
  ["torch.cuda.OutOfMemoryError", {}],
  ["MemoryError: std::bad_alloc: out_of_memory: CUDA error at: rmm/mr.hpp", {}],
  ["ImportError: libcuda.so.1: cannot open shared object file: No such file or directory", {}],
  ["W dso_loader.cc:64] dlerror: libcudart.so.11.0: cannot open shared object file: No such file or directory", {}],
  ["SparkException: Lost task 0.3 (10.0.0.7 executor 2): java.lang.OutOfMemoryError: Java heap space", {}],
  ["TransportError: TransportError(500, 'java.lang.OutOfMemoryError: Java heap space')", {}],
  ['rsync: [receiver] write failed on "/srv/a": No space left on device (28)', {}],
  ["Error: ENOSPC: no space left on device, watch '/app/src'", {}],
  ["--- FAIL: TestSave (0.00s)\n    a_test.go:9: got write /tmp/a: no space left on device, want nil", {}],
  ["fork/exec /app/run: permission denied", USER],
  [HEAP, { code: 143 }],
  ["touch: /tmp/x: Read-only file system", {}],
  ["touch: /tmp/x: Read-only file system", mounted("/tmp", DISK, LOCKED)],
  ["sh: can't create /proc/sys/a: Read-only file system", LOCKED],
  ["WARNING: cannot write /tmp/x: Read-only file system", LOCKED],
  [`touch: /tmp/x: Read-only file system\n${"loaded\n".repeat(20)}`, LOCKED],
  ["touch: /x: Permission denied", {}],
  ["touch: /x: Permission denied", { securityContext: { runAsUser: 0 } }],
  ["sh: /app/run: Permission denied", { ...USER, code: 126 }],
  ["git@example.com: Permission denied (publickey).", USER],
  ["the vault: permission denied", USER],
  ["GET /v1/secret: permission denied", USER],
  ["listen tcp :80: bind: permission denied", USER],
  ["touch: /data/a: Permission denied", mounted("/data", CLAIM, { ...USER, spec: { securityContext: { fsGroup: 1 } } })],
  ["touch: /src/lib/a: Permission denied", mounted("/src", DISK, { ...USER, others: [BUILD] })],
  ["touch: /src/app/a: Permission denied", mounted("/src", DISK, { ...USER, others: [BUILD], spec: { initContainers: [{ ...BUILD, name: "mkdir", workingDir: "/" }] } })],
  ["no such table", { ...USER, ...LOCKED, ...SHM_USER }],
])("the surroundings are not blamed for %j", async (log, options) => {
  const found = await causeFor(log, options);
  expect(found).toMatchObject({ reason: "ContainerFailed", details: [] });
  expect(found.summary).not.toContain("own error");
});

test.each([
  ["Bus error (core dumped)", {}, "/dev/shm"],
  ["PermissionError: [Errno 13] Permission denied: '/app/run.sh'", USER, "user 1001"],
  ["touch: /tmp/x: Read-only file system\nchecksum differs", LOCKED, "readOnlyRootFilesystem"],
  [`${HEAP}\nretrying with a smaller batch\n3 rows differ`, {}, "Java heap"],
  [`${HEAP}\njava.lang.NullPointerException`, {}, "Java heap"],
  ["OSError: [Errno 28] No space left on device", mounted("/data", CLAIM), 'volume "v"'],
  ["touch: a: Permission denied", mounted("/data", CLAIM, { ...USER, ...sh("cd /data; touch a") }), "user 1001"],
])("%j does not settle it, so it is only mentioned", async (log, options, part) => {
  const { reason, details } = await causeFor(log, options);
  expect([reason, ...details]).toEqual(["ContainerFailed", expect.stringMatching(`^Possibly related: .*${part}`)]);
});

test("no variable's value and no argument is kept", () => {
  const main = {
    name: "main",
    args: ["--password=hunter2", "-Xmx1hunter2"],
    ...variable("JAVA_OPTS", "-Dkey=hunter2 -Xmx1g"),
  };
  const setup = readSetup({ containers: [main] }, "main");
  expect(setup.heapOptions).toEqual([{ option: "-Xmx1g", variable: "JAVA_OPTS" }]);
  expect(JSON.stringify(setup)).not.toContain("hunter2");
});

test("the line that names the error is shown above the tail", async () => {
  const lines = await show("pod/p", failing(`--- FAIL: TestCheckout (0.02s)\n${"ok\n".repeat(40)}`));
  expect(lines.join("\n")).toContain("Error   | --- FAIL: TestCheckout (0.02s)\nLog     | ok\n");
});

test("each of several steps that exited alike gets the cause from its own log", async () => {
  const spec = { containers: [{ name: "main", ...LOCKED }] };
  const pods = ["a", "b", "c"].map((name) => pod(meta(name, "Job/j"), "Failed", { main: exited(1) }, { spec }));
  const job = {
    metadata: meta("j"),
    spec: { parallelism: 3 },
    status: { conditions: [{ type: "Failed", status: "True" }] },
  };
  const logs = { "b/main": "no such table" };
  const { steps } = await ask("job/j", { jobs: [job], pods, logs, log: "touch: /x: Read-only file system" });
  expect(steps.map(({ cause }) => cause.reason)).toEqual([
    "ReadOnlyFilesystem",
    "ContainerFailed",
    "ReadOnlyFilesystem",
  ]);
});

function restarting(state, last, { spec = {}, ...main }, log = "") {
  const lastState = { terminated: { finishedAt: at(10), ...last } };
  const more = {
    spec: { restartPolicy: "OnFailure", containers: [{ name: "main", ...main }], ...spec },
    status: { containerStatuses: [{ name: "main", state, lastState, restartCount: 2 }] },
  };
  return ask("pod/p", { pods: [pod(WATCHED, "Running", {}, more)], log });
}

test("a crash loop keeps its reason, and gains the cause and the class of its exit", async () => {
  expect(await restarting(waiting("CrashLoopBackOff"), { exitCode: 1 }, {}, HEAP)).toMatchObject({
    verdict: "stuck",
    cause: { ...cause("CrashLoop", "Java heap"), class: "resources" },
  });
});

const INIT_KILLED = {
  exitCode: 128,
  reason: "StartError",
  message:
    "runc create failed: unable to start container process: container init was OOM-killed (memory limit too low?)",
};
const CACHE = { emptyDir: { medium: "Memory" } };

test.each([
  [mounted("/cache", CACHE, limit("48Mi")), "ContainerOOMKilled", 'memory volume "v" outlive it'],
  [limit("48Mi"), "ContainerOOMKilled", "/dev/shm"],
  [mounted("/cache", CACHE, limit("4Mi")), "ContainerNotStarted", "too low to start"],
  [limit("1Gi"), "ContainerNotStarted", "too low to start"],
])("a restart that has no memory to start in names what holds it: %#", async (main, reason, summary) => {
  for (const state of [waiting("CrashLoopBackOff"), waiting("RunContainerError", INIT_KILLED.message)])
    expect(await restarting(state, INIT_KILLED, main)).toMatchObject({
      verdict: "stuck",
      cause: { ...cause(reason, summary), class: "resources" },
    });
});

test("a restart that cannot start still shows the failure before it", async () => {
  const state = waiting("CreateContainerConfigError", 'secret "token" not found');
  expect(await restarting(state, { exitCode: 3 }, {}, "no such table")).toMatchObject({
    cause: cause("ContainerNotStarted", "token", "exited 3"),
    steps: [{ log: ["no such table"] }],
  });
});

const TWO_VOLUMES = {
  volumeMounts: ["v", "w"].map((name) => ({ name, mountPath: `/${name}` })),
  spec: { volumes: ["v", "w"].map((name) => ({ name, ...MEMORY })) },
};
const NO_SPACE = "cat: write error: No space left on device";

// biome-ignore format: one case a line.
test.each([
  [NO_SPACE, TWO_VOLUMES, { name: "w" }, "DiskFull", '"w" is full'],
  [NO_SPACE, { ...TWO_VOLUMES, ...SHM_USER }, { name: "w" }, "DiskFull", '"w" is full'],
  [NO_SPACE, mounted("/s", MEMORY), { name: "/dev/shm" }, "SharedMemoryFull", "64Mi"],
  ["", { code: 135 }, { name: "/dev/shm" }, "SharedMemoryFull", "64Mi"],
  ["", {}, { name: "/dev/shm", stayedFull: true }, "SharedMemoryFull", "64Mi"],
  ["write /v/a: no space left on device", TWO_VOLUMES, { name: "w", stayedFull: true }, "DiskFull", '"v" is full'],
  ["KeyError: 'id'", TWO_VOLUMES, { name: "w", stayedFull: true }, "ContainerFailed", ""],
  ["", {}, { name: "/dev/shm" }, "ContainerFailed", ""],
  [NO_SPACE, {}, { name: "another-containers", stayedFull: true }, "ContainerFailed", ""],
])("what an agent saw full is weighed with the log %j", async (log, options, full, reason, summary) => {
  expect(await causeFor(log, options, { fullVolumes: [{ bytes: 1, ...full }] })).toMatchObject(cause(reason, summary));
});
