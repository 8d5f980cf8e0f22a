// The process that fuzz.test.ts holds to its caps. It prints each target's name before it starts on it.
import * as fc from "fast-check";
import { LOG_TARGETS } from "./logs.ts";
import { NODE_TARGETS } from "./node.ts";
import { RECORD_TARGETS } from "./records.ts";
import { RUN_TARGETS } from "./runs.ts";
import { SECRET_TARGETS } from "./secrets.ts";
import type { Target } from "./target.ts";

const [seed, numRuns] = process.argv.slice(2).map(Number);
const TARGETS: Record<string, Target> = {
  ...LOG_TARGETS,
  ...SECRET_TARGETS,
  ...NODE_TARGETS,
  ...RUN_TARGETS,
  ...RECORD_TARGETS,
};

const abridge = (_: string, value: unknown) =>
  typeof value === "string" && value.length > 600
    ? `${value.slice(0, 300)} …${value.length}… ${value.slice(-300)}`
    : value;

for (const [name, { inputs, check, examples }] of Object.entries(TARGETS)) {
  console.log(name);
  const attempt = async (input) => {
    try {
      await check(input);
    } catch (error) {
      // fast-check would print an input of any length whole.
      console.error(`${JSON.stringify(input, abridge)}\n${String(error.stack).slice(0, 2000)}`);
      process.exit(1);
    }
  };
  for (const example of examples) await attempt(example);
  await fc.assert(fc.asyncProperty(inputs, attempt), { seed, numRuns });
}
console.log("done");
