import { expect, test } from "bun:test";
import { command } from "../../agent/cli/command.ts";
import { exitCodeFor } from "../../agent/cli/exit-codes.ts";

async function parse(...argv) {
  let seen: unknown;
  const run = async (flags, args) => {
    seen = { ...flags, args };
    return 0;
  };
  const flags = {
    namespace: { short: "n", value: "NAME", help: "" },
    "state-dir": { value: "DIR", default: "/state", help: "" },
    json: { help: "" },
  };
  await command({ args: ["<name>"], flags, run })("try", "", argv);
  return seen;
}

test.each([
  [["a"], { json: false, namespace: undefined, "state-dir": "/state", args: ["a"] }],
  [["--json", "a"], { json: true, args: ["a"] }],
  [["a", "--json=true"], { json: true }],
  [["a", "--json", "--json=false"], { json: false }],
  [["a", "-n", "ci"], { namespace: "ci" }],
  [["a", "-nci"], { namespace: "ci" }],
  [["a", "-n=ci"], { namespace: "ci" }],
  [["a", "--namespace=007"], { namespace: "007" }],
  [["a", "--state-dir", "-"], { "state-dir": "-" }],
  [["--", "--json"], { json: false, args: ["--json"] }],
])("%j is read as kubectl reads it", async (argv, expected) => {
  expect(await parse(...argv)).toMatchObject(expected);
});

test.each([
  [[], "needs <name>"],
  [["a", "b"], 'unexpected argument "b"'],
  [["a", "--statedir=x"], "did you mean --state-dir?"],
  [["a", "--json=yes"], "takes true or false"],
  [["a", "-n"], "needs a value"],
  [["a", "-n", "--json"], "needs a value"],
])("%j is refused with exit code 2", async (argv, cause) => {
  const error = await parse(...argv).catch((thrown) => thrown);
  expect([exitCodeFor(error), error.message]).toEqual([2, expect.stringContaining(cause)]);
});
