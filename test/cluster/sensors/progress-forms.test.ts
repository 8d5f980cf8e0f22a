import { expect } from "bun:test";
import { appendFileSync, existsSync, renameSync, writeFileSync } from "node:fs";
import { PROGRESS_FILE_ANNOTATION } from "../../../proto/names.ts";
import {
  ApiProxy,
  clusterTest,
  consistently,
  container,
  eventually,
  forever,
  untilReleased,
} from "../../harness/index.ts";
import { invalid, progressOf, quick, shows } from "./progress.ts";

const forms: [string | Uint8Array, string][] = [
  ["1/20", "1/20"],
  ["2/20\r\n", "2/20"],
  ["2/20\r3/20\r", "3/20"],
  ["\ufeff4/20\n", "4/20"],
  [Buffer.from("\ufeff5/20\r\n", "utf16le"), "5/20"],
  [" 6 / 20 \n", "6/20"],
  ["007/020\n", "7/20"],
  ["30%\n", "30/100"],
  ["8.9/20\n", "8/20"],
  ["\r 45%|████▌     | 9/20 [00:09<00:11,  1.00it/s]", "9/20"],
];

clusterTest("every form of a progress file is read, and an empty or half-written one is no change", async (t) => {
  await t.startAgent(quick);
  const pod = await t.labelledPod();
  const file = await t.progressFile(pod);
  for (const [content, value] of forms) {
    writeFileSync(file, content);
    await shows(t, pod, value);
  }
  appendFileSync(file, "\n10/20\n11/20\n");
  await shows(t, pod, "11/20");
  writeFileSync(`${file}.new`, "12/20");
  renameSync(`${file}.new`, file);
  await shows(t, pod, "12/20");

  for (const content of ["", "13/"]) {
    writeFileSync(file, content);
    await t.api.stays(pod, (now) => progressOf(now) === "12/20", 2500);
  }
  appendFileSync(file, "20\n");
  await shows(t, pod, "13/20");
  expect(await t.events(pod)).toEqual([]);
});

clusterTest("a file is found in a later folder, on a memory-backed volume and through subPath mounts", async (t) => {
  await t.startAgent(quick);
  const places = [
    { path: "/work/a/b/progress", mount: { mountPath: "/work" }, emptyDir: {} },
    { path: "/work/progress", mount: { mountPath: "/work" }, emptyDir: { medium: "Memory" } },
    { path: "/work/progress", mount: { mountPath: "/work", subPath: "steps/one" }, emptyDir: {} },
    { path: "/progress", mount: { mountPath: "/progress", subPath: "file" }, emptyDir: {}, before: "touch /work/file" },
  ];
  const check = async ({ path, mount, emptyDir, before = "" }) => {
    const script = `sleep 2; mkdir -p $(dirname ${path}); echo 1/2 >${path}; ${untilReleased}; echo 2/2 >${path}; ${forever}`;
    const pod = await t.labelledPod({
      script,
      init: before ? [container("prepare", before, { volumeMounts: [{ name: "work", mountPath: "/work" }] })] : [],
      annotations: { [PROGRESS_FILE_ANNOTATION]: path },
      main: { volumeMounts: [{ name: "work", ...mount }] },
      spec: { volumes: [{ name: "work", emptyDir }] },
    });
    await shows(t, pod, "1/2");
    await t.release(pod);
    await shows(t, pod, "2/2");
    expect(await t.events(pod)).toEqual([]);
  };
  await Promise.all(places.map(check));
});

clusterTest(
  "an ambiguous value gives one ProgressInvalid with its cause, and the last good value stands",
  async (t) => {
    await t.startAgent(quick);
    const check = async ([contents, cause]) => {
      const pod = await t.labelledPod();
      const file = await t.progressFile(pod);
      writeFileSync(file, "3/10\n");
      await shows(t, pod, "3/10");
      for (const content of contents) {
        writeFileSync(file, content);
        await invalid(t, pod, cause);
        await t.api.stays(pod, (now) => progressOf(now) === "3/10", 1500);
      }
      await t.waitForEvent(pod, "ProgressInvalid");
      expect((await t.events(pod)).map(({ reason, count = 1 }) => [reason, count])).toEqual([["ProgressInvalid", 1]]);
      writeFileSync(file, "4/10\n");
      await shows(t, pod, "4/10");
      await eventually(async () => (await t.reasons(pod)).length === 0);
    };
    const cases = [
      [["50\n", "0.5", "51\n"], "bare-number"],
      [["11/10\n", "12/10"], "over-total"],
      [["0/0\n"], "zero-total"],
    ];
    await Promise.all(cases.map(check));
  },
);

clusterTest("a form that is fatal to Argo's executor is reported once, also over a restart", async (t) => {
  const agent = await t.startAgent(quick);
  const pod = await t.argoPod();
  const result = await t.executorResult(pod);
  await t.writeProgress(pod, "30%");
  await t.api.waitFor(result, ({ progress }) => progress === "30/100");
  await invalid(t, pod, "fatal-to-argo");
  await t.waitForEvent(pod, "ProgressInvalid");
  await agent.stop();
  await agent.start();
  await consistently(async () => expect(await t.reasons(pod)).toEqual(["ProgressInvalid"]), 3000);
  expect(await t.events(pod)).toHaveLength(1);
  expect(await agent.metric("findings_total")).toBe(0);
});

clusterTest("a step's last value is sent though it ends, and loses its volume, while the server is down", async (t) => {
  const proxy = await ApiProxy.start(t);
  await t.startAgent({ server: proxy.url, config: { progress: { interval: "15s" } } });
  const script = `${untilReleased}; echo 2/3 >$PROGRESS_FILE; sleep 1; printf 3/3 >$PROGRESS_FILE`;
  const pod = await t.labelledPod({ script });
  const file = await t.progressFile(pod);
  await t.waitForContainer(pod, "main", "running");
  await t.writeProgress(pod, "1/3");
  await shows(t, pod, "1/3");

  proxy.hook = () => Response.json({ message: "down" }, { status: 503 });
  proxy.endWatches();
  await t.release(pod);
  await eventually(() => !existsSync(file));
  expect(progressOf(await t.api.get(pod))).toBe("1/3");
  proxy.hook = () => {};
  await shows(t, pod, "3/3");
});
