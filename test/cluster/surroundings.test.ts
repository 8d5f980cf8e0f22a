import { expect } from "bun:test";
import { cause, Explainer } from "../harness/explainer.ts";
import { clusterTest, container, memoryLimit, ref } from "../harness/index.ts";

const MEMORY = { medium: "Memory" };
const USER = { securityContext: { runAsUser: 1001 } };
const LOCKED = { securityContext: { readOnlyRootFilesystem: true } };

const withVolume = (mountPath, emptyDir, main = {}, mount = {}) => ({
  main: { ...main, volumeMounts: [{ name: "extra", mountPath, ...mount }] },
  spec: { volumes: [{ name: "extra", emptyDir }] },
});
/** The container's command is a file that an init container writes. */
const runs = (script) => ({
  init: [container("write", `cd /scratch; ${script}; chmod +x true`)],
  main: { command: ["/scratch/true"] },
});
const building = (workingDir) => ({
  main: { ...USER, workingDir: "/scratch" },
  sidecars: [container("build", "true", USER, { workingDir })],
});

/** `cured` is the same Job with the fix followed. */
async function expectCures(t, cases) {
  const explain = new Explainer(t.node, t.namespace);
  const outcome = async (name, options) => {
    await t.job({ name, ...options });
    const { status } = await t.api.waitFor(ref("Job", name), ({ status }) => status.conditions?.length > 0);
    return status.succeeded || status.conditions.some(({ type }) => type === "SuccessCriteriaMet")
      ? "succeeded"
      : "failed";
  };
  const names = Object.keys(cases);
  const outcomes = names.map(async (name) => {
    const { script, broken, cured } = cases[name];
    return [name, await outcome(name, { script, ...broken }), await outcome(`${name}-cured`, { script, ...cured })];
  });
  expect(await Promise.all(outcomes)).toEqual(names.map((name) => [name, "failed", "succeeded"]));
  const { items } = JSON.parse((await explain.run("explain", "job", ...names, "--json")).stdout);
  expect(items.map(({ cause }) => cause)).toMatchObject(
    Object.values(cases).map(({ says: [reason, summary, fix] }) => ({
      ...cause(reason, summary),
      fix: expect.stringContaining(fix),
    })),
  );
}

clusterTest("a program that runs out of space is told where, and the fix cures it", (t) =>
  expectCures(t, {
    shm: {
      script: "dd if=/dev/zero of=/dev/shm/batch bs=1M count=70",
      says: ["SharedMemoryFull", "64Mi", "medium: Memory at /dev/shm"],
      cured: withVolume("/dev/shm", MEMORY),
    },
    volume: {
      script: "cat /bin/busybox >/cache/a",
      broken: withVolume("/cache", { ...MEMORY, sizeLimit: "64Ki" }),
      says: ["DiskFull", '"extra" is full', "Raise the volume's sizeLimit"],
      cured: withVolume("/cache", { ...MEMORY, sizeLimit: "16Mi" }),
    },
  }),
);

clusterTest("a program that may not write is told why, and the fix cures it", (t) =>
  expectCures(t, {
    root: {
      script: "touch /tmp/a",
      broken: { main: LOCKED },
      says: ["ReadOnlyFilesystem", "readOnlyRootFilesystem", "emptyDir at /tmp"],
      cured: withVolume("/tmp", {}, LOCKED),
    },
    mount: {
      script: "mkdir /data/a",
      broken: withVolume("/data", {}, {}, { readOnly: true }),
      says: ["ReadOnlyFilesystem", '"extra"', "Remove readOnly"],
      cured: withVolume("/data", {}),
    },
    home: {
      script: "mkdir $HOME/.cache",
      broken: { main: USER },
      says: ["PermissionDenied", "user 1001", "Set HOME"],
      cured: { main: { ...USER, env: [{ name: "HOME", value: "/scratch" }] } },
    },
    owner: {
      script: "touch /scratch/src/a",
      broken: { init: [container("clone", "mkdir /scratch/src")], main: USER },
      says: ["PermissionDenied", '"clone" writes as another user', "same runAsUser"],
      cured: { init: [container("clone", "mkdir /scratch/src", USER)], main: USER },
    },
    workdir: {
      script: "until [ -d app ]; do sleep 0.2; done; echo hello >app/main.txt",
      broken: building("/scratch/app"),
      says: [
        "PermissionDenied",
        '/scratch/app belongs to root because it is the workingDir of "build"',
        "top of the volume",
      ],
      cured: { ...building("/scratch"), script: "mkdir -p app && echo hello >app/main.txt" },
    },
  }),
);

clusterTest("a file that cannot be executed is told apart from a program that fails", (t) =>
  expectCures(t, {
    // Byte 18 of an ELF file is its architecture, and 2 is SPARC.
    arch: {
      broken: runs("cp /bin/busybox true; printf '\\2' | dd of=true bs=1 seek=18 conv=notrunc"),
      says: ["NotExecutable", "another architecture", "node's architecture"],
      cured: runs("cp /bin/busybox true"),
    },
    crlf: {
      broken: runs("printf '#!/bin/sh\\r\\ntrue\\r\\n' >true"),
      says: ["NotExecutable", "interpreter", "CRLF"],
      cured: runs("printf '#!/bin/sh\\r\\ntrue\\r\\n' >true; dos2unix true"),
    },
  }),
);

clusterTest("the error above the tail is shown, and a refusal that the program got over is not blamed", async (t) => {
  const script = "exec 2>&1; touch /tmp/a; echo '--- FAIL: TestCheckout (0.02s)'; seq 40; exit 1";
  await t.job({ name: "tests", script, main: LOCKED });
  const explain = new Explainer(t.node, t.namespace);
  await explain.says("tests", {
    verdict: "failed",
    cause: { reason: "ContainerFailed", details: [] },
    steps: [{ errorsAbove: expect.arrayContaining(["--- FAIL: TestCheckout (0.02s)"]) }],
  });
  expect((await explain.run("explain", "tests", "--tail", "41")).stdout).toMatch(/^Log +\| --- FAIL.*\n +\| 1\n/m);
  expect(await explain.run("explain", "tests", "--tail", "5001")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("from 1 to 5000"),
  });
});

clusterTest("a memory volume that leaves a restart no room stays the cause, and on disk it is cured", async (t) => {
  const unpack = (name, emptyDir, sync) => {
    const { main, spec } = withVolume("/cache", emptyDir, memoryLimit("48Mi"));
    const script = `for n in $(seq 16); do dd if=/dev/zero of=/cache/$RANDOM$n bs=1M count=4 ${sync} || exit; done`;
    return t.job({ name, script, main, spec: { ...spec, restartPolicy: "OnFailure" }, job: { backoffLimit: 6 } });
  };
  const [job] = await Promise.all([unpack("unpack", MEMORY, ""), unpack("cured", {}, "conv=fsync")]);
  await t.api.waitFor(await t.podOf(job), ({ status }) => status.containerStatuses?.[0].restartCount > 0);
  const explain = new Explainer(t.node, t.namespace);
  const { cause: found } = await explain.says("unpack", { verdict: "stuck", cause: cause("ContainerOOMKilled") });
  expect(`${found.summary} ${found.fix}`).toContain('memory volume "extra"');
  await explain.says("cured", { verdict: "succeeded" });
});
