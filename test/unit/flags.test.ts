import { expect, test } from "bun:test";
import { command } from "../../agent/cli/command.ts";
import { exitCodeFor } from "../../agent/cli/exit-codes.ts";
import { execute } from "../../agent/cli/parser.ts";
import { cli } from "./journal/cli.ts";

const parse = (...argv) => parseLine("try", ...argv);

async function parseLine(...argv) {
  let seen: unknown;
  const run = async (flags, args) => {
    seen = { ...flags, args };
    return 0;
  };
  const flags = {
    namespace: { short: "n", value: "NAME", help: "" },
    "state-dir": { value: "DIR", default: "/state", help: "" },
    json: { help: "" },
    file: { short: "f", value: "FILE", repeats: true, help: "" },
  };
  const load = async () => ({ default: command({ args: ["<name>"], flags, run }) });
  await execute({ try: { summary: "", load } }, argv);
  return seen;
}

test.each([
  [["a"], { json: false, namespace: undefined, "state-dir": "/state", args: ["a"] }],
  [["a", "-o", "json"], { json: true }],
  [["a", "-ojson"], { json: true }],
  [["--json", "a"], { json: true, args: ["a"] }],
  [["a", "--json=true"], { json: true }],
  [["a", "--json", "--json=false"], { json: false }],
  [["a", "-n", "ci"], { namespace: "ci" }],
  [["a", "-nci"], { namespace: "ci" }],
  [["a", "-n=ci"], { namespace: "ci" }],
  [["a", "--namespace=007"], { namespace: "007" }],
  [["a", "--state-dir", "-"], { "state-dir": "-" }],
  [["a", "--state-dir=-x", "--namespace==ci"], { "state-dir": "-x", namespace: "=ci" }],
  [["a", "-n", "ci", "-n", "ml"], { namespace: "ml", file: [] }],
  [["-f", "x", "a", "--file=y", "-f=z"], { file: ["x", "y", "z"], args: ["a"] }],
  [["--", "--json"], { json: false, args: ["--json"] }],
])("%j is read as kubectl reads it", async (argv, expected) => {
  expect(await parse(...argv)).toMatchObject(expected);
});

test.each([
  [[], "needs <name>"],
  [["a", "b"], 'unexpected argument "b"'],
  [["a", "--statedir=x"], "did you mean --state-dir?"],
  [["a", "-o", "yaml"], "--output takes json"],
  [["a", "--json=yes"], "takes true or false"],
  [["a", "--namespace="], "needs a value"],
  [["a", "-n="], "needs a value"],
  [["a", "-n"], "needs a value"],
  [["a", "-n", "--json"], "needs a value"],
])("%j is refused with exit code 2", async (argv, cause) => {
  const error = await parse(...argv).catch((thrown) => thrown);
  expect([exitCodeFor(error), error.message]).toEqual([2, expect.stringContaining(cause)]);
});

test.each([
  [["-n", "try", "try", "a"], { namespace: "try", args: ["a"] }],
  [["-n=ci", "--json", "try", "a"], { namespace: "ci", json: true }],
  [["-n", "ci", "--json", "try", "a", "-n", "ml", "--json=false"], { namespace: "ml", json: false }],
])("in %j, a global flag stands before the command", async (argv, expected) => {
  expect(await parseLine(...argv)).toMatchObject(expected);
});

test.each([
  [[], "Usage: stepwarden"],
  [["-n", "ci"], "Usage: stepwarden"],
  [["explian", "etl"], 'did you mean "explain"?'],
  [["--contxt", "prod", "stuck"], "did you mean --context?"],
  [["--exit-code", "explain", "etl"], "go after its name"],
  [["--context", "prod", "replay"], "replay does not take --context"],
  [["run", "--dryrun"], "did you mean --dry-run?"],
  [["run", "--config="], "--config needs a value"],
  [["run", "now"], 'unexpected argument "now"'],
  [["run", "--node-name=No!"], "cannot be a node's name"],
  [["run", "--node-name=No!", "--dry-run=false"], "cannot be a node's name"],
])("stepwarden %j exits 2", async (argv, cause) => {
  expect(await cli(argv)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
});

test.each([
  [["version"], /^stepwarden \d\S+\n$/],
  [["-v"], /^stepwarden \d\S+\n$/],
  [["help"], /^ {2}sweep/m],
  [["help", "sweep"], /--dry-run.*It removes the finalizer/s],
])("stepwarden %j answers", async (argv, text) => {
  expect(await cli(argv)).toMatchObject({ code: 0, stdout: expect.stringMatching(text) });
});

test.each([
  ["--dry-run", false],
  ["--dry-run=true", true],
])("run %s loads Commander: %j", (flag, isLoaded) => {
  const script = `await require("../../agent/cli/commands.ts").dispatch(["run", "--node-name", "No!", "${flag}"]);
    console.log(Object.keys(require.cache).some((path) => path.includes("/commander/")))`;
  const { stdout } = Bun.spawnSync([process.execPath, "-e", script], { cwd: import.meta.dir });
  expect(JSON.parse(stdout.toString())).toBe(isLoaded);
});
