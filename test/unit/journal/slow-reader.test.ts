import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { STATUS_SOCKET } from "../../../proto/status.ts";
import { cli, MAIN } from "./cli.ts";
import { Recorder, running, scratchFolders } from "./recorder.ts";

const PIPE_BYTES = 65_536;
const dir = scratchFolders()();
const live = new Recorder(dir);
// Random names keep the bundle from shrinking to less than a pipe holds.
for (let n = 0; n < 600; n++) live.evictDeadPod(crypto.randomUUID(), { step: crypto.randomUUID() });
live.journal.close();

const steps = Array.from({ length: 1000 }, (_, n) => ({ ...running(`step-${n}`.padEnd(60, "x")), findings: [] }));
const status = { version: 1, agentVersion: "0.1.0", node: "node-1", watching: false, degraded: [], steps };
const agent = Bun.serve({ unix: join(dir, STATUS_SOCKET), fetch: () => Response.json(status) });
afterAll(() => agent.stop(true));

/** A real pipe, since Bun's own to a child is a socket with a larger buffer. */
async function throughPipe(args, reader) {
  const script = `"$@" | (${reader})`;
  const command = ["bash", "-o", "pipefail", "-c", script, "bash", process.execPath, MAIN, ...args, "--state-dir", dir];
  const child = Bun.spawn(command, { env: { HOME: dir, PATH: process.env.PATH } });
  return { bytes: await child.stdout.bytes(), code: await child.exited };
}

/** It stalls once the command has begun to print. */
const SLOW = "dd bs=1 count=1 2>/dev/null; sleep 1; cat";

test.each(["timeline", "timeline --json", "replay", "replay --json", "status", "status --json"])(
  "a slow reader gets every byte of %s",
  async (command) => {
    const args = command.split(" ");
    const [slow, quick] = await Promise.all([throughPipe(args, SLOW), cli([...args, "--state-dir", dir])]);
    expect(quick.bytes.length).toBeGreaterThan(PIPE_BYTES);
    expect([slow.code, slow.bytes.length]).toEqual([0, quick.bytes.length]);
    expect(slow.bytes).toEqual(quick.bytes);
  },
  60_000,
);

test("a slow reader gets a whole bundle", async () => {
  const { bytes } = await throughPipe(["bundle", "-o", "-", "--kubelet-dir", dir, "--cgroup-dir", dir], SLOW);
  expect(bytes.length).toBeGreaterThan(PIPE_BYTES);
  expect(Bun.gunzipSync(bytes).length % 512).toBe(0);
}, 60_000);

test.each(["timeline", "replay", "status"])(
  "%s ends quietly when its reader has had enough",
  async (command) => expect((await throughPipe([command, "--json"], "head -c 1; sleep 1")).code).toBe(0),
  60_000,
);

const trial = join(dir, "trial.json");
await Bun.write(trial, JSON.stringify({ limits: { evictionsPerStep: 0 } }));

test.each([
  ["status --exit-code", 1],
  [`replay --exit-code --config ${trial}`, 1],
  [`doctor --kubelet-dir ${dir}/absent --cgroup-dir ${dir}`, 1],
])(
  "a reader that has left does not change the exit code, case %#",
  async (command, code) => expect((await throughPipe([...command.split(" "), "--json"], "true")).code).toBe(code),
  60_000,
);
