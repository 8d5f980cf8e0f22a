import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import released from "../../fixtures/released.json";
import { startAgent } from "./running-surface.ts";
import { commandsAndFlags, replayedDecisions, schemaKeys } from "./surface.ts";

/** The fixture is what the last release's manual shows. Names may be added to the product; none may leave it or the fixture. */

const TIMEOUT_MS = 120_000;
const dir = mkdtempSync(join(tmpdir(), "contract-"));
afterAll(() => rmSync(dir, { recursive: true }));

const missing = (part, names) => released[part].filter((name) => !names.includes(name));

test.each([
  ["commands and flags", commandsAndFlags],
  ["config keys", () => schemaKeys("proto/config.schema.json")],
  ["chart values", () => schemaKeys("deploy/chart/values.schema.json")],
])(
  "nothing released is missing from: %s",
  async (part, read) => expect(missing(part, await read())).toEqual([]),
  TIMEOUT_MS,
);

test(
  "the released journal replays to exactly the same decisions",
  async () => expect(await replayedDecisions()).toEqual(released["journal-v1 decisions"]),
  TIMEOUT_MS,
);

describe.skipIf(!Bun.which("openssl"))("a running agent", () => {
  let agent: Awaited<ReturnType<typeof startAgent>>;
  beforeAll(async () => {
    agent = await startAgent(dir);
  }, TIMEOUT_MS);
  afterAll(() => agent?.stop());

  test.each([
    "routes",
    "names obeyed",
    "names written",
    "finding reasons",
    "metrics",
    "explain --json",
    "stuck --json",
  ])(
    "nothing released is missing from: %s",
    async (part) => {
      // Some names show only once the agent has found, reported and acted.
      const deadline = performance.now() + 20_000;
      const seen = [];
      for (;;) {
        seen.push(...(await agent.readers[part]()));
        if (missing(part, seen).length === 0 || performance.now() > deadline) break;
        await Bun.sleep(250);
      }
      expect(missing(part, seen)).toEqual([]);
    },
    TIMEOUT_MS,
  );
});
