import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { COUNTER_FORMS, GAUGE, GAUGE_AFTER, PROGRAM_FORMS, TRYING } from "../../../../agent/model/progress/forms.ts";
import { LogProgress } from "../../../../agent/model/progress/log-progress.ts";
import { readingsIn } from "../../../bench/false-progress.ts";

/** Each file is the output of the real program, with its paths shortened. */
const FIXTURES = join(import.meta.dir, "../../../fixtures");
const real = (path) => readFileSync(join(FIXTURES, path), "utf8");
const read = (text) => readingsIn(text).join(" ");
const percents = (...values) => values.map((value) => `${value}/100`).join(" ");
const upTo = (total, from = 1) => Array.from({ length: total - from + 1 }, (_, n) => `${from + n}/${total}`).join(" ");
const rising = (line) => [1, 2, 3, 4].map((n) => line.replaceAll("N", `${n}`)).join("\n");

const REAL = {
  buildkit: `${upTo(4)} ${upTo(2)}`,
  cmake: percents(12, 25, 37, 50, 62, 75, 87, 100),
  ctest: upTo(4),
  curl: percents(33, 50, 66, 83, 100),
  "curl-bar": percents(16, 27, 50, 66, 83, 100),
  dbt: upTo(5),
  keras: upTo(3),
  "keras-one-epoch": upTo(4),
  "keras-quiet": upTo(4),
  ninja: upTo(8, 2),
  pytest: percents(20, 44, 67, 91, 98, 100),
  "pytest-count": "69/304 138/304 207/304 276/304 304/304",
  "pytest-verbose": percents(25, 50, 75, 100),
  "pytest-xdist": percents(25, 50, 75, 100),
  rsync: percents(0, 16, 28, 33, 50, 53, 66, 80, 83, 100),
  "rsync-files": `${percents(5, 80, 100, 5, 48)} ${upTo(7, 3)}`,
  spark: "0/5 1/5 2/5 3/5 4/5 0/4 1/4 3/4",
  "spark-log": `${upTo(4)} ${upTo(3)}`,
  tqdm: upTo(8, 0),
  "tqdm-bytes": [0, 640, 1250, 1880, 2500, 3120, 3750, 4380, 5000].map((mb) => `${mb * 1e6}/5000000000`).join(" "),
  "tqdm-desc": upTo(3),
  "tqdm-epochs": upTo(3),
  "tqdm-lines": upTo(8, 0),
  "tqdm-nested": upTo(3, 0),
  "tqdm-nested-lines": upTo(3, 0),
  wget: percents(8, 16, 25, 33, 41, 50, 58, 66, 75, 83, 91, 100),
};

test.each(Object.entries(REAL))("the real %s is read", (name, readings) => {
  expect(read(real(`progress/${name}.txt`))).toBe(readings);
});

test("real logs that have no progress give no reading", () => {
  const failures = readdirSync(join(FIXTURES, "logs")).filter((name) => !name.startsWith("pytest"));
  const quiet = readdirSync(join(FIXTURES, "progress/none")).map((name) => `progress/none/${name}`);
  const paths = [...failures.map((name) => `logs/${name}`), ...quiet];
  expect(quiet.length).toBeGreaterThan(0);
  expect(paths.filter((path) => read(real(path)))).toEqual([]);
});

test.each([
  "step N/9",
  "2026-01-05 10:00:00 INFO Processing customer N of 9",
  '{"level":"info","msg":"uploaded N/9"}',
  "[N/9] Resolving",
  "N/9 files copied",
  "progress=N/9 cpu=80%",
  "INFO epoch N/9 step 7/50",
  "step N0/50 epoch N/9",
  "[N/9] Building C object fN.o",
  "processed N/9 timeout=30",
  "INFO step N/9 loss=0.25 lr=0.001",
  "step N/9 loss 0.25",
  "step N/9 acc: .9",
  "processed N/9 errors=0",
])("%j is progress once it has risen", (line) => {
  expect(read(rising(line))).toBe("2/9 3/9 4/9");
  expect(read(`${line.replaceAll(/N(?=0?\/| of)/g, "3")}\n`.repeat(5))).toBe("");
});

test.each([
  ["Processed N,000 of 9,000 rows", "2000/9000 3000/9000 4000/9000"],
  ["N0% done", percents(20, 30, 40)],
  ["Progress: N0.5%", percents(20, 30, 40)],
  ["N/9", "3/9 4/9"],
  ["N0%|## | N.0k/10.0k loss=0.3", "1000/10000 2000/10000 3000/10000 4000/10000"],
  ["N0% N/10 [00:01<00:09]", "1/10 2/10 3/10 4/10"],
])("%j is %s", (line, readings) => {
  expect(read(rising(line))).toBe(readings);
});

test.each([
  "retry N/5",
  "Attempt N of 5 failed",
  "[N/5] connection refused, retrying",
  "Downloading file N/5 after backoff",
  "waiting for job N/5",
  "N/5 replicas are ready",
  "0/N nodes are available",
  "accuracy N0/100 (N0%)",
  "Epoch 1 accuracy: N0/100",
  "best epoch N/9",
  "memory N00/512",
  "open file N/1024",
  "active job N/8",
  "test N/9 failed",
  "disk N0% full, cpu N0%",
  "processing N/12/2026",
  "processing 2026/N/12",
  "processing N/2026",
  "processed 0N/12",
  "processed on N/12",
  "loading /data/N/9",
  "loading part-N/9",
  "writing file N/9.csv",
  "scanning 10.0.0.N/24",
  "scanning fe80::N/64",
  "GET /page/N/9 HTTP/1.1",
  "step N/N0",
  "step N0/9",
  "(N/9) Installing musl",
  "[N/5] could not connect",
  "usage: N0% N0/100",
  "[N/30] Database is down",
  "[N/10] Checking if postgres is ready...",
  "[N/60] health check failed\n[N/60] pausing for Ns",
  "[N/8] worker N started",
  "[N/15] nightly backup ok",
  "Connection error, round N/5",
  "job N/5 timeout",
  "processing sales N/2009",
  "heap loaded N0%",
  "training: N0% accuracy",
  "compressed, saved N0%",
  "saving N0% of space",
  "processing threads: N/8",
  "dropped frame N/100",
  "test N/10 split",
])("%j is no progress", (line) => {
  expect(read(rising(line))).toBe("");
});

test("a list whose items differ is progress, whatever its words", () => {
  expect(read("[1/9] CXX obj/a.o\n[2/9] CXX obj/b.o\n[3/9] CXX obj/b2.o")).toBe("2/9 3/9");
});

const bar = (done, total, end = "") =>
  `\r ${Math.round((100 * done) / total)}%|#| ${done}/${total} [00:01<00:01]${end}`;
const lower = (done, total) => `\n${bar(done, total, "\x1b[A")}`;

test.each([
  ["a bar that was left early", [bar(1, 9), "\n", bar(1, 5)], "1/9 1/5"],
  ["the same, in whole lines", [lower(1, 9), bar(2, 9), lower(1, 5)], "1/9 1/5"],
  ["a counter that ends one short", ["step 0/4\nstep 1/4\nstep 2/4\nstep 3/4\nitem 1/9\nitem 2/9"], "1/4 2/4 3/4 2/9"],
  [
    "nested bars of one total",
    [bar(0, 3), lower(1, 3), lower(3, 3), "\r     \x1b[A", bar(1, 3), lower(2, 3)],
    "0/3 1/3",
  ],
  [
    "a log that is joined in an inner loop",
    ["step 8/9\nstep 9/9\nfold 2/5\nstep 1/9\nfold 3/5\nstep 2/9\nstep 3/9"],
    "9/9 3/5",
  ],
])("%s does not hide what follows", (_name, parts, readings) => {
  expect(read(parts.join(""))).toBe(readings);
});

test("a download that has finished is not the progress of the work after it", () => {
  const progress = new LogProgress();
  progress.add([...real("progress/curl.txt").split("\n"), "training"]);
  expect([progress.value, progress.lastValue]).toEqual([undefined, "100/100"]);
});

test.each([
  ["tqdm-lines", true],
  ["ninja", true],
  ["keras-quiet", true],
  ["tqdm-epochs", false],
  ["keras", false],
  ["pytest", false],
])("halfway, %s comes in whole lines: %p", (name, comesInLines) => {
  const lines = real(`progress/${name}.txt`).split("\n");
  const progress = new LogProgress();
  progress.add(lines.slice(0, name === "pytest" ? 8 : lines.length / 2));
  expect([progress.value !== undefined, progress.comesInLines]).toEqual([true, comesInLines]);
});

test("the first epoch may hide a bar", () => {
  const progress = new LogProgress();
  progress.add(["Epoch 1/3"]);
  expect([progress.value, progress.comesInLines]).toEqual(["1/3", false]);
});

test("no pattern repeats anything without a bound", () => {
  const patterns = [...PROGRAM_FORMS, ...COUNTER_FORMS].map(({ pattern }) => pattern);
  const isUnbounded = ({ source }) => /[*+]|,}/.test(source.replace(/\\./g, "").replace(/\[.*?\]/g, ""));
  expect(isUnbounded(/\d+/)).toBe(true);
  expect([...patterns, GAUGE, GAUGE_AFTER, TRYING].filter(isUnbounded)).toEqual([]);
});
