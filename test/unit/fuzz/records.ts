import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { compressText } from "../../../agent/base/compress.ts";
import { decompressText } from "../../../agent/base/decompress.ts";
import { NoAnswerError, NotFoundError } from "../../../agent/base/errors.ts";
import { reportLines } from "../../../agent/cli/view/report.ts";
import { runsLines } from "../../../agent/cli/view/runs.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { readReport } from "../../../agent/cluster/history/read-report.ts";
import { listRecentRuns } from "../../../agent/cluster/recent-runs.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { parsePodReport } from "../../../agent/model/parse-report.ts";
import { parsePodUsage } from "../../../agent/model/parse-usage.ts";
import { USAGE_ANNOTATION } from "../../../proto/names.ts";
import { clusterOf, DEFAULTS } from "../explain/objects.ts";
import { explainAndShow } from "./runs.ts";
import { assertAmounts, assertPrintable, target } from "./target.ts";
import { FIXTURES, listLeaves, mutated, oddity, pick } from "./texts.ts";

const read = (name: string) =>
  JSON.parse(
    readFileSync(join(FIXTURES, `stored-0.3.0/${name}.json`), "utf8").replace(/(?<="namespace": ")[^"]+/g, "ci"),
  );
const stored = {
  runrecords: [read("runrecord")],
  templaterecords: [read("templaterecord")],
  steplogs: [read("steplog")],
};
const { name, finishedAt } = stored.runrecords[0].spec;
const nowMs = Date.parse(finishedAt) + 60_000;
const PACKED = ["answer", "totals", "recent", "log"];

const junk = fc.oneof(oddity, pick([null, undefined, true, [], {}, 0, -1, 0.5, 2 ** 53, 1e308]));

/** A field of any type where anyone with the right could edit it, and damage to what is packed. */
const editedField = pick([...listLeaves(stored).entries()]).chain(([at, { value }]) =>
  fc.record({ at: fc.constant(at), to: fc.oneof(junk, mutated([String(value)], 64 * 1024)) }),
);

/** Other words within what is packed, as a later release or an odd run would write. */
const packedLeaves = listLeaves(stored).flatMap(({ key, value }, at) => {
  if (!PACKED.includes(key) || key === "log") return [];
  const leaves = listLeaves(JSON.parse(decompressText(String(value), 2 ** 24)));
  return leaves.flatMap((leaf, inner) => (typeof leaf.value === "string" ? { at, inner, text: leaf.value } : []));
});
const editedWords = pick(packedLeaves).chain(({ at, inner, text }) =>
  fc.record({ at: fc.constant(at), inner: fc.constant(inner), to: mutated([text], 4096) }),
);

function replaceLeaf(value: object, at: number, replace: (old) => unknown): void {
  const { holder, key } = listLeaves(value)[at];
  holder[key] = replace(holder[key]);
}

/** A command may say that it has no answer. */
const orNoAnswer = (answer: Promise<unknown>) =>
  answer.catch((error) => error instanceof NotFoundError || error instanceof NoAnswerError || Promise.reject(error));

const { annotations } = read("pod").metadata;
const REPORT = JSON.stringify({
  ...{ version: 1, node: "n1", pod: "p", uid: "u", time: finishedAt },
  findings: [{ reason: "StepIdle", message: "StepIdle: it waits.", limitBytes: 1024 }],
});

export const RECORD_TARGETS = {
  records: target(
    fc.oneof(editedField, editedWords),
    async ({ at, inner, to }: { at: number; inner?: number; to: unknown }) => {
      const objects = { ...structuredClone(stored), nowMs };
      replaceLeaf(objects, at, (packed) => {
        if (inner === undefined) return to;
        const whole = JSON.parse(decompressText(packed, 2 ** 24));
        replaceLeaf(whole, inner, () => to);
        return compressText(JSON.stringify(whole));
      });
      // The API server keeps labels and annotations as text.
      for (const { metadata } of Object.values(objects)
        .flat()
        .filter((each) => each.metadata))
        for (const { holder, key } of listLeaves(metadata)) holder[key] = String(holder[key]);
      const terminal = new Terminal(100, false);
      await orNoAnswer(explainAndShow(name, objects));
      await orNoAnswer(readFromCluster(clusterOf(objects), undefined, undefined));
      await orNoAnswer(
        readReport(clusterOf(objects), "template", nowMs - 86_400_000).then((report) =>
          assertPrintable(reportLines(report, terminal), Infinity),
        ),
      );
      assertPrintable(runsLines(await listRecentRuns(clusterOf(objects), DEFAULTS, {}), terminal, nowMs), Infinity);
    },
  ),

  "the agent's annotations": target(mutated([annotations[USAGE_ANNOTATION], REPORT], 256 * 1024), (json) => {
    parsePodReport(json);
    assertAmounts(
      parsePodUsage(json)?.containers.flatMap(({ peakBytes, cpuSeconds }) => [peakBytes, cpuSeconds]) ?? [],
    );
  }),
};
