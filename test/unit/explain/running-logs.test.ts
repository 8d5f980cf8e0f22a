import { expect, test } from "bun:test";
import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { explain } from "../../../agent/cluster/explain.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { at, clusterOf, DEFAULTS, meta, NOW_MS, pod, running } from "./objects.ts";

/** `log` answers each request for a log with its text, or with the status that refuses it. */
async function ask(log, { count = 1, annotations = {} } = {}) {
  const pods = Array.from({ length: count }, (_, n) =>
    pod(meta(`copy-${n}`, "Job/copy", { annotations }), "Running", { main: running }),
  );
  const job = { metadata: meta("copy"), spec: {}, status: { active: count, startTime: at(0) } };
  const cluster = Object.assign(clusterOf({ jobs: [job], pods }), { readsRunningLogs: true });
  const { send } = cluster.api;
  const reads = { all: 0, open: 0, atOnce: 0 };
  cluster.api.send = async (call, read) => {
    if (call.subresource !== "log") return send(call, read);
    reads.all += 1;
    reads.atOnce = Math.max(reads.atOnce, ++reads.open);
    await Bun.sleep(0);
    reads.open -= 1;
    const text = log(call.query);
    if (typeof text === "number") return { ok: false, status: text, message: "forbidden", causes: [] };
    return { ok: true, status: 200, body: await read(new Response(text)) };
  };
  const answer = await explain(cluster, parseTarget(["job/copy"]), DEFAULTS);
  return { answer, reads, text: explainLines(answer, new Terminal(200, false), NOW_MS).join("\n") };
}

const COUNTS = () => `${at(70)} step 1/9\n${at(75)} step 2/9\n${at(78)} \x1b[31msaving\x1b[0m\x07\n${at(80)} \n`;

test("a running step has its progress, its last line and that line's age", async () => {
  const { answer, text } = await ask(COUNTS);
  expect(answer.steps).toMatchObject([{ progress: "2/9", lastLine: { container: "main", text: "saving" } }]);
  expect(text).toMatch(/running for .*, 2\/9 .*\nLog +\| saving \(12s ago\)$/);
});

test("a download that has finished is not the progress of a step that runs on in silence", async () => {
  const { answer } = await ask(() => `${at(70)} model.bin: 100%|##| 2/2 [00:04<00:00]\n`);
  expect(answer.steps[0]).toMatchObject({ progress: undefined, lastLine: { text: expect.stringContaining("2/2") } });
});

test("a value that the agent has reported wins", async () => {
  const { answer } = await ask(COUNTS, { annotations: { "stepwarden/progress": "7/8" } });
  expect(answer.steps[0].progress).toBe("7/8");
});

test("a bar that came in parts has the age of the last, and its cure is named", async () => {
  const bars = "\r 10%|#| 1/10 [00:01<00:09]\r 20%|#| 2/10 [00:02<00:08]\r 30%|#| 3/1";
  const { text } = await ask(({ tailLines }) => `${at(tailLines === "1" ? 85 : 10)} ${bars}`);
  expect(text).toContain(", 2/10 ");
  expect(text).toContain("| 20%|#| 2/10 [00:02<00:08] (5s ago)");
  expect(text).toContain("TQDM_POSITION=-1");
  expect((await ask(() => "")).text).toContain("TQDM_POSITION=-1");
});

test("a wide run has 20 logs read side by side, and a user who may read none loses only those", async () => {
  const { reads, answer: whole } = await ask(COUNTS, { count: 50 });
  expect(reads).toMatchObject({ all: 20, atOnce: 20 });
  const { answer } = await ask(() => 403, { count: 50 });
  expect(answer.warnings).toEqual(["the last line of 20 running steps cannot be read: forbidden"]);
  const steps = whole.steps.map((step) => ({ ...step, progress: undefined, units: undefined, lastLine: undefined }));
  expect({ ...answer, warnings: [] }).toEqual({ ...whole, steps });
});
