import type { PodOptions } from "../../harness/workloads/pod.ts";

const MOUNTS = { "/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64", "/etc/host": "/etc" };

/** A step that runs one of the host's own programs, since the test images hold only busybox. */
export function hostProgram(limitMiB: number, script: string, requestMiB = limitMiB): PodOptions {
  const mounts = Object.entries(MOUNTS).map(([mountPath, path], index) => ({ name: `host-${index}`, mountPath, path }));
  return {
    script,
    main: {
      resources: { requests: { memory: `${requestMiB}Mi` }, limits: { memory: `${limitMiB}Mi` } },
      volumeMounts: mounts.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true })),
    },
    spec: { volumes: mounts.map(({ name, path }) => ({ name, hostPath: { path } })) },
  };
}

const python = (...lines: string[]) => `exec /usr/bin/python3 -c '${lines.join("\n")}'`;

/** Grows to `peakMiB` at a steady rate, or as fast as it can, and holds that for a while. */
export const grows = (peakMiB: number, mibPerSecond: number, delaySeconds: number, holdSeconds = 1) =>
  python(
    "import time",
    `time.sleep(${delaySeconds})`,
    "held, start = [], time.monotonic()",
    `for mib in range(2, ${peakMiB} + 1, 2):`,
    '  held.append(b"x" * 2**21)',
    `  time.sleep(max(0, start + mib / ${Math.min(mibPerSecond, 1e9)} - time.monotonic()))`,
    "print(time.time(), flush=True)",
    `time.sleep(${holdSeconds})`,
  );

/** Takes `stairMiB` in one allocation after each pause, and holds all of it for `holdSeconds` more. */
export const climbsStairs = (stairMiB: number, count: number, pauseSeconds: number, holdSeconds = 1) =>
  python(
    "import time",
    "held = []",
    `for _ in range(${count}):`,
    `  time.sleep(${pauseSeconds})`,
    `  held.append(b"x" * (${stairMiB} << 20))`,
    `time.sleep(${holdSeconds})`,
  );

const HEAP = `class Heap { public static void main(String[] a) throws Exception {
  var held = new java.util.ArrayList<byte[]>();
  for (int i = 0; i < 7000; i++) { held.add(new byte[65536]); if (i % 2 == 0) Thread.sleep(1); } } }`;

/** Each needs between one and two times its limit of 256Mi or 384Mi. */
export const REAL_PROGRAMS = {
  "Python building a list": hostProgram(
    256,
    python("import time", "time.sleep(3)", "rows = [str(n) for n in range(6_000_000)]"),
  ),
  "sort, in memory": hostProgram(256, "sleep 3; /usr/bin/seq 7000000 | /usr/bin/sort -S 2G --parallel=1 >/dev/null"),
  "A JVM with a heap above its limit": hostProgram(
    384,
    `ln -s /etc/host/java* /etc/host/alternatives /etc/; echo '${HEAP}' >/tmp/Heap.java; exec /usr/bin/java -Xmx600m -XX:+UseSerialGC /tmp/Heap.java`,
  ),
};
