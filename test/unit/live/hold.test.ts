import { expect, test } from "bun:test";
import { podObject, runs, template } from "../rules/objects.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();

test.each([
  ["v3.5.13", "Running", true],
  ["v3.5.14", "Running", false],
  ["v3.6.0", "Running", true],
  ["v3.6.2", "Running", true],
  ["v3.6.3", "Running", false],
  ["latest", "Running", true],
  ["v3.5.13", "Pending", false],
])("a containerSet on %s that is %s is held: %p", async (tag, phase, isHeld) => {
  const node = await liveAgent(undefined, { hold: { enabled: true } });
  const wait = runs("wait", { image: `argoexec:${tag}`, ...template({ containerSet: {} }) });
  await node.put(podObject({ phase, containers: [wait, runs("main")] }));
  await node.clock.advanceAsync(10_000);
  expect(node.calls.filter(({ body }) => body?.metadata.finalizers)).toHaveLength(Number(isHeld));
});
