import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readLogTail } from "../../../agent/cluster/log-tail.ts";
import * as complaints from "../../../agent/model/log/complaints.ts";
import * as errorForms from "../../../agent/model/log/error-forms.ts";
import { excerptLog } from "../../../agent/model/log/excerpt.ts";

/** Each file is the output of the real program, with its paths shortened. */
const LOGS = join(import.meta.dir, "../../fixtures/logs");
const realLog = (name) => readFileSync(join(LOGS, `${name}.txt`), "utf8");
const NOISE = Array.from({ length: 40 }, (_, n) => `ok  shop/pkg${n}\n`).join("");

/** The parts of the lines that name the error, one for each line, and what the program complains of. */
const REAL = {
  "python-chained": [["JSONDecodeError: Expecting", "RuntimeError: the settings"]],
  "python-custom": [["Refused: no rows today"]],
  "python-import": [["No module named 'pandaz'"]],
  "python-enospc": [["[Errno 28]"], "no-space"],
  "python-memory": [["MemoryError"], "memory-refused"],
  pytest: [["assert 3 == 4", "FAILED test_cart.py::test_total"]],
  "pytest-ok": [[]],
  unittest: [["FAIL: test_total", "AssertionError: 3 != 4"]],
  "java-cause": [["cannot load the order", "Caused by: java.lang.NumberFormatException"]],
  "java-heap": [["Java heap space"], "java-heap"],
  "java-direct": [["direct buffer memory"], "java-direct"],
  "java-array": [["array size exceeds VM limit"]],
  javac: [["B.java:1: error: incompatible types"]],
  maven: [["could not be resolved"]],
  "go-panic": [["panic: assignment to entry in nil map"]],
  "go-memory": [["fatal error: out of memory"], "memory-refused"],
  "go-test": [["got 3, want 4", "--- FAIL: TestCheckout"]],
  "go-build": [["undefined: y"]],
  "node-throw": [["TypeError: Cannot read properties"]],
  "node-module": [["Cannot find module 'expresz'"]],
  "node-heap": [["JavaScript heap out of memory"], "node-heap"],
  "node-test": [["not ok 1 - adds"]],
  npm: [['Missing script: "build"']],
  "rust-panic": [["panicked at src/main.rs", "ParseIntError"]],
  "cargo-test": [["test total ... FAILED", "panicked at", "`left == right` failed", "left: 3", "right: 4"]],
  "cargo-build": [["error[E0308]: mismatched types", "src/main.rs:1:25"]],
  "make-gcc": [["undeclared (first use"]],
  "make-target": [["No rule to make target"]],
  "gcc-link": [["undefined reference to"]],
  "gcc-ok": [[]],
  git: [["fatal: not a git repository"]],
  perl: [["Can't locate Nope.pm"]],
  bus: [["Bus error"], "bus-error"],
  "bash-command": [["deploi: command not found"]],
  "bash-unset": [["TARGET: unbound variable"]],
  "bash-syntax": [["syntax error"]],
  "bash-arch": [["Exec format error"], "exec-format"],
  "bash-crlf": [["required file not found"], "no-interpreter"],
  "bash-crlf-body": [["-^M: invalid option", "$'\\r': command not found"], "crlf"],
  "dash-command": [["deploi: not found"]],
  "dash-unset": [["TARGET: parameter not set"]],
  "dash-syntax": [["Syntax error"]],
  "dash-arch": [["Exec format error"], "exec-format"],
  "dash-crlf-body": [["Illegal option -^M"], "crlf"],
  "busybox-command": [["deploi: not found"]],
  "busybox-unset": [["TARGET: parameter not set"]],
  "busybox-syntax": [["syntax error"]],
  "busybox-crlf-blank": [["^M: not found"], "crlf"],
  "busybox-crlf-body": [["illegal option -^M"], "crlf"],
  "env-crlf": [["bash\\r"], "crlf"],
  "env-missing": [["pythonz"], "no-interpreter"],
};

test.each(readdirSync(LOGS).map((file) => file.replace(".txt", "")))("the real output %s", (name) => {
  const [parts, kind] = REAL[name];
  const buried = excerptLog(`${NOISE}${realLog(name)}\n${NOISE}`);
  expect(buried.errorsAbove).toEqual(parts.map((part) => expect.stringContaining(part)));
  expect(excerptLog(realLog(name)).complaint).toEqual(kind && { kind, isLast: true });
});

test("a line in the tail is not shown twice, and a longer tail takes it in", () => {
  const log = `--- FAIL: TestCheckout (0.02s)\n${NOISE}`;
  expect(excerptLog(log)).toMatchObject({ errorsAbove: ["--- FAIL: TestCheckout (0.02s)"], tail: { length: 10 } });
  expect(excerptLog(log, { tailLines: 41 })).toMatchObject({ errorsAbove: [], tail: { length: 41 } });
});

test("of many errors, the first two and the last three are kept", () => {
  const errors = Array.from({ length: 30 }, (_, n) => `a.c:${n}:1: error: no`);
  expect(excerptLog(`${errors.join("\n")}\n${NOISE}`).errorsAbove).toEqual([
    ...errors.slice(0, 2),
    ...errors.slice(-3),
  ]);
});

test.each([
  ["curl: (6) Could not resolve host: example.invalid", true],
  ['Error from server (NotFound): jobs.batch "load" not found', true],
  ["[error] /src/Cart.scala:3:1: not found: value total", true],
  ["  3:1  error  'total' is not defined  no-undef", true],
  ["  3:1  warning  'total' is never used  no-unused-vars", false],
  ["     AssertionError: expected 3 to equal 4", true],
  ["2030-01-01T00:00:00.123Z panic: no config", true],
  ["[rank3]: RuntimeError: NCCL timed out", true],
  ['{"level":"error","msg":"no such table"}', true],
  ["2030-01-01 00:00:00,123 ERROR load: no such table", true],
  ["a.c:3:1: error: ignoring return value", true],
  ["WARNING: cache: Permission denied", false],
  ["--- PASS: TestFAILURE (0.00s)", false],
  ["not ok 3 - later # TODO", false],
  ["Tests run: 4, Failures: 0, Errors: 0", false],
  ["+ grep ERROR: out.txt", false],
])("%j names an error: %p", (line, isError) => {
  expect(excerptLog(`${line}\n${NOISE}`).errorsAbove).toEqual(isError ? [line] : []);
});

test("a log's lines are bounded, and have no control characters", () => {
  const [long, marks] = excerptLog(`${"x".repeat(100_000)}\n\n\x1b[1ma\x1b[0m\u202e\x9b2J\x07\tb\r\n`).tail;
  expect(long).toHaveLength(401);
  expect(marks).toMatch(/^a[ 2J]+b$/);
});

test("no pattern repeats without a bound, or repeats a group", () => {
  const collect = (value) =>
    value instanceof RegExp ? [value] : typeof value === "object" ? Object.values(value).flatMap(collect) : [];
  const patterns = collect([{ ...errorForms }, { ...complaints }]);
  const operators = ({ source }) => source.replace(/\\./g, "x").replace(/\[[^\]]*\]/g, "x");
  expect(patterns.length).toBeGreaterThan(60);
  expect(patterns.filter((pattern) => /[*+]|,\}|\)\{/.test(operators(pattern)))).toEqual([]);
});

const read = (serve) =>
  readLogTail(
    { send: async ({ query }, take) => ({ ok: true, status: 200, body: await take(new Response(serve(query))) }) },
    { namespace: "ci", pod: "p", container: "main" },
  );

test.each([
  "unable to retrieve container logs for containerd://4f2a",
  'failed to try resolving symlinks in path "/var/log/pods/ci_p_1/main/0.log": lstat /var/log/pods/ci_p_1: no such file or directory',
])("the kubelet's %j is not the step's log", async (error) => {
  const problem = expect.stringContaining("its node");
  expect(await read(() => error)).toEqual({ problem });
  const start = "touch: /a: Read-only file system";
  expect(await read(() => `${start}\n${error}`)).toEqual({ problem, log: { tail: [start], errorsAbove: [] } });
  expect(await read(() => `${error}\nbye\n`)).toMatchObject({ log: { tail: [error, "bye"] } });
});

test("a log of long lines is still read to its end", async () => {
  const lines = [...Array(3000).fill("x".repeat(2000)), "panic: the end"];
  const serve = ({ tailLines, limitBytes }) => lines.slice(-tailLines).join("\n").slice(0, Number(limitBytes));
  expect((await read(serve)).log.tail.at(-1)).toBe("panic: the end");
});

test("a reply that never ends is dropped", async () => {
  const endless = () => new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(2 ** 20)) });
  expect(await read(endless)).toEqual({ problem: "its last lines are too long" });
});
