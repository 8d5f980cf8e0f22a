import { afterAll, expect, test } from "bun:test";
import { appendFileSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { checkPodLogs } from "../../../agent/node/sources/logs/check.ts";
import { type LogPosition, readNewLines } from "../../../agent/node/sources/logs/log-tail.ts";
import { parseConfig } from "../../harness/parse-config.ts";

const dir = mkdtempSync(`${tmpdir()}/log-tail-`);
afterAll(() => rmSync(dir, { recursive: true }));

const record = (text, tag = "F") => `2026-01-01T00:00:00.123456789Z stdout ${tag} ${text}\n`;

function follow(name, bytes = 200) {
  const path = `${dir}/${name}`;
  let position: LogPosition | undefined;
  const after = (text) => {
    appendFileSync(path, text);
    const tail = readNewLines(path, bytes, position);
    position = tail.position;
    return tail.lines;
  };
  return { path, after };
}

test("each line is read once, also when it is half written or the log is rotated", () => {
  const { path, after } = follow("plain");
  expect(after(record("one") + record("two"))).toEqual(["one", "two"]);
  expect(after("")).toEqual([]);
  expect(after(record("three").slice(0, -3))).toEqual([]);
  expect(after("ee\n")).toEqual(["three"]);
  renameSync(path, `${path}.20260101-000000`);
  expect(after(record("four").repeat(3))).toEqual(["four", "four", "four"]);
});

test("a flood is read only at its end, and a long bar from its carriage returns", () => {
  const { after } = follow("flood");
  expect(after(record("noise").repeat(1000) + record("last"))).toEqual(["noise", "noise", "last"]);
  expect(after(record(`${"x".repeat(500)}\r1/9\r2/9`, "P"))).toEqual(["\r1/9\r2/9"]);
});

test("a missing log is no problem, and a link is not followed", () => {
  expect(readNewLines(`${dir}/none`, 200)).toBeUndefined();
  follow("target").after(record("secret"));
  symlinkSync(`${dir}/target`, `${dir}/link`);
  expect(readNewLines(`${dir}/link`, 200)).toEqual({ problem: `${dir}/link cannot be read (ELOOP)` });
});

test.each([
  [{}, "ok", "holds the logs"],
  [{ readPodLogs: false }, "ok", "progress from a log"],
  [{ readPodLogs: false, policies: [{ namespaces: ["a"], progress: { fromLogs: true } }] }, "warn", "fromLogs is on"],
])("with %j doctor says %s", async (settings, status, words) => {
  const checks = checkPodLogs({ config: await parseConfig(settings), podLogsDir: dir, uids: [] });
  expect(checks).toMatchObject([{ status, detail: expect.stringContaining(words) }]);
});
