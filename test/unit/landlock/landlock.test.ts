import { afterAll, describe, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { askAgent } from "../../../agent/node/ask-agent.ts";
import { checkLandlock } from "../../../agent/node/doctor/landlock-check.ts";
import { distinctOutcomes, hasLandlock, TRIAL_WRITES } from "../../harness/agent/landlock.ts";
import { linesOf } from "../../harness/process.ts";
import { eventually } from "../../harness/wait.ts";
import { MAIN } from "../journal/cli.ts";
import { objectStore, serveApi } from "../mock-api.ts";

const root = mkdtempSync(join(tmpdir(), "landlock-"));
const skip = !hasLandlock || !Bun.which("openssl");
const api = !skip && (await serveApi(root, objectStore({ pods: [], nodes: [{ metadata: { name: "n1" } }] }).fetch));
afterAll(() => {
  if (api) api.stop();
  rmSync(root, { recursive: true });
});

/** Runs an agent until it watches, has it try writes to a volume and to its state folder, and stops it. */
async function trial({ wrapper = [], kubeconfig = api.kubeconfig } = {}) {
  const dir = mkdtempSync(join(root, "node-"));
  const [volume, state] = [join(dir, "pods/volume"), join(dir, "not yet/state")];
  mkdirSync(volume, { recursive: true });
  const folders = ["--kubelet-dir", dir, "--cgroup-dir", dir, "--state-dir", state];
  const command = [process.execPath, `--preload=${TRIAL_WRITES}`, MAIN, "run", ...folders, "--listen=127.0.0.1:0"];
  const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig, NODE_NAME: "n1", TRIAL_FOLDERS: `${volume}:${state}` };
  const agent = Bun.spawn([...wrapper, ...command], { env, cwd: dir, stderr: "inherit" });
  try {
    const status = await eventually(async () => {
      const answer = agent.exitCode ?? agent.signalCode ?? (await askAgent(state));
      return answer.watching !== false && { answer };
    });
    expect(status.answer).toMatchObject({ watching: true });
    expect(readdirSync(join(state, "journal"))).not.toEqual([]);
    for (const folder of [volume, state]) writeFileSync(join(folder, "old"), "");
    const threads = readdirSync(`/proc/${agent.pid}/task`).map((id) =>
      readFileSync(`/proc/${agent.pid}/task/${id}/status`, "utf8"),
    );
    agent.kill("SIGUSR2");
    let outcomes: unknown;
    for await (const line of linesOf(agent.stdout)) {
      if (!line.includes('"tried"')) continue;
      outcomes = distinctOutcomes(JSON.parse(line));
      agent.kill("SIGTERM");
    }
    expect(await agent.exited).toBe(0);
    return { outcomes, threads, status: status.answer, check: checkLandlock(status.answer) };
  } finally {
    agent.kill("SIGKILL");
  }
}

const CONFINED = [["EACCES"], ["done"]];
const FREE = [["done"], ["done"]];
const [ERRNO, KILL_PROCESS, KILL_THREAD] = [0x50000, 0x80000000, 0];
const seccomp = (call, action) => [process.execPath, join(import.meta.dir, "with-seccomp.ts"), `${call}`, `${action}`];

describe.skipIf(skip)("an agent", () => {
  test("can write only to its state folder, on every thread, and doctor says so", async () => {
    const { outcomes, threads, check } = await trial();
    expect(outcomes).toEqual(CONFINED);
    // A thread gets this flag in the same way as it gets Landlock's rules, which /proc does not show.
    expect(threads.filter((status) => !status.includes("NoNewPrivs:\t1"))).toEqual([]);
    expect(check).toMatchObject({ status: "ok", detail: expect.stringContaining("Landlock is in force") });
  });

  test("is confined under a seccomp profile that denies something else", async () => {
    const MEMFD_SECRET = 447;
    expect((await trial({ wrapper: seccomp(MEMFD_SECRET, KILL_PROCESS) })).outcomes).toEqual(CONFINED);
  });

  test.each([
    ["the kernel lacks it", 444, ERRNO + 38],
    ["the kernel lacks it", 444, ERRNO + 95],
    ["a seccomp profile denies it", 444, ERRNO + 1],
    ["a seccomp profile denies it", 446, ERRNO + 1],
    ["a seccomp profile denies it", 444, KILL_PROCESS],
    ["a seccomp profile denies it", 446, KILL_THREAD],
  ])("works without Landlock where %s (call %d, action %d)", async (why, call, action) => {
    const { outcomes, check } = await trial({ wrapper: seccomp(call, action) });
    expect(outcomes).toEqual(FREE);
    expect(check).toMatchObject({
      status: "warn",
      detail: expect.stringContaining(`Landlock is not in force: ${why}`),
    });
  });

  test("does not take the environment's word that it is confined", async () => {
    const { outcomes, check } = await trial({ wrapper: ["sh", "-c", 'STEPWARDEN_CONFINED_PID=$$ exec "$@"', "sh"] });
    expect([outcomes, check.status]).toEqual([FREE, "warn"]);
  });

  test("still reads its configuration from a pipe", async () => {
    const wrapper = ["bash", "-c", 'exec "$@" --dry-run --config <(echo "logLevel: info")', "bash"];
    expect(await trial({ wrapper })).toMatchObject({ outcomes: CONFINED, status: { dryRun: true } });
  });

  test("still reads its kubeconfig from a pipe", async () => {
    const wrapper = ["bash", "-c", 'exec env KUBECONFIG=/absent:<(cat "$KUBECONFIG") "$@"', "bash"];
    expect((await trial({ wrapper })).outcomes).toEqual(CONFINED);
  });

  test("lets a credential plugin write its cache, and doctor says what that costs", async () => {
    const config = JSON.parse(readFileSync(api.kubeconfig, "utf8"));
    const script = `echo '{"status":{"token":"t"}}' >cache && cat cache`;
    config.users[0].user = { exec: { command: "sh", args: ["-c", script] } };
    const kubeconfig = join(root, "with-plugin");
    writeFileSync(kubeconfig, JSON.stringify(config));
    expect((await trial({ kubeconfig })).check).toMatchObject({
      status: "warn",
      detail: expect.stringContaining("plugin"),
    });
  });
});

test("with no agent, doctor does not guess", () => {
  expect(checkLandlock(undefined)).toMatchObject({ status: "warn", detail: expect.stringContaining("Landlock") });
});
