import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { PodKills } from "../../../../agent/node/sources/cgroups/pod-kills.ts";
import { ended, podWith, running, scratch, shortId, waiting } from "../fake-node.ts";
import { OomNode } from "./oom-node.ts";

const files = scratch();
const onceInA = [{ [shortId("a")]: { count: 1 } }];

function nodeWith(...containers: ReturnType<typeof running>[]) {
  const node = new OomNode(files, "v2");
  node.start(...containers.filter(({ state }) => state === "running").map(({ name }) => name));
  node.watcher.follow(podWith(containers));
  return node;
}

function killAndExit(node: OomNode, digit: string) {
  node.kill(digit);
  node.exit(digit);
  node.clock.advance(500);
}

test.each([0, 137])("the pod's counter names the one container that vanished, which exits %d", (exitCode) => {
  const node = nodeWith(ended("c"), running("a"), running("b"));
  killAndExit(node, "a");
  node.exit("b");
  expect(node.told).toEqual([]);
  node.watcher.follow(podWith([ended("c"), ended("a", exitCode), ended("b")]));
  expect(node.told).toEqual(onceInA);
});

test("of two that vanished, neither is blamed, and the next kill is counted as one", () => {
  const node = nodeWith(running("a"), running("b"), running("c"));
  node.exit("b");
  killAndExit(node, "c");
  node.watcher.follow(podWith([running("a"), ended("b", 137), ended("c")]));
  killAndExit(node, "a");
  node.watcher.follow(podWith([ended("a"), ended("b", 137), ended("c")]));
  expect(node.told).toEqual(onceInA);
});

test("an init container is not blamed for its successor, which a late status shows as waiting", () => {
  const node = nodeWith(running("b"), waiting("a"));
  node.exit("b");
  killAndExit(node, "a");
  node.watcher.follow(podWith([ended("b"), waiting("a")]));
  node.watcher.follow(podWith([ended("b"), ended("a", 137)]));
  expect(node.told).toEqual([]);
});

test("but it is blamed once its successor is seen with no kill", () => {
  const node = nodeWith(running("a"), waiting("b"));
  killAndExit(node, "a");
  node.watcher.follow(podWith([ended("a"), waiting("b")]));
  node.start("b");
  node.watcher.follow(podWith([ended("a"), running("b")]));
  expect(node.told).toEqual(onceInA);
});

test("a container that waits to restart has the kill on its previous run", () => {
  const node = nodeWith(running("a"));
  killAndExit(node, "a");
  const id = shortId("a");
  node.watcher.follow(podWith([{ ...waiting("a"), id, previous: { id, exitCode: 137 } }], { restartPolicy: "Always" }));
  expect(node.told).toEqual(onceInA);
});

test("a sandbox's kill is not given to a container that runs later", () => {
  const node = nodeWith(waiting("a"));
  killAndExit(node, "f");
  node.watcher.follow(podWith([ended("a", 137)]));
  expect(node.told).toEqual([]);
});

test("at the agent's start, an old kill is not given to a run when the status may hide others", () => {
  const node = new OomNode(files, "v2");
  killAndExit(node, "c");
  node.start("b");
  node.watcher.follow(podWith([{ ...running("b"), previous: { id: shortId("a"), exitCode: 137 } }]));
  expect(node.told).toEqual([]);
});

test("however late the polls and the status, no container is given more kills than it had", () => {
  const digits = ["a", "b", "c"];
  const step = fc.tuple(
    fc.constantFrom("start", "kill", "exit", "poll", "write status", "deliver status"),
    fc.constantFrom(...digits),
  );
  let inferred = 0;
  const property = fc.property(fc.array(step, { minLength: 20, maxLength: 80, size: "max" }), (steps) => {
    const truth = new Map(digits.map((digit) => [digit, { container: waiting(digit), kills: 0, read: 0 }]));
    const status = () => podWith([...truth.values()].map(({ container }) => container));
    const inFlight: ReturnType<typeof status>[] = [];
    const kills = new PodKills();
    let pod = status();
    const poll = () => {
      const live = [...truth].filter(([, { container }]) => container.state === "running");
      for (const [, each] of live) each.read = each.kills;
      const containers = new Map([
        [shortId("f"), 0],
        ...live.map(([name, each]) => [shortId(name), each.kills] as const),
      ]);
      kills.counted(pod, { pod: [...truth.values()].reduce((sum, each) => sum + each.kills, 0), containers });
    };
    poll();
    for (const [action, digit] of steps) {
      const subject = truth.get(digit) as NonNullable<ReturnType<typeof truth.get>>;
      const { state } = subject.container;
      if (action === "start" && state === "waiting") subject.container = running(digit);
      if (action === "kill" && state === "running") subject.kills += 1;
      if (action === "exit" && state === "running") subject.container = ended(digit, subject.kills > 1 ? 137 : 0);
      if (action === "write status") inFlight.push(status());
      if (action === "deliver status") pod = inFlight.shift() ?? pod;
      if (action === "poll" || action === "deliver status") poll();
      for (const [id, { count }] of Object.entries(kills.report(pod))) {
        const real = truth.get(id[0]);
        expect(count).toBeLessThanOrEqual(real?.kills ?? 0);
        if (count > (real?.read ?? 0)) inferred += 1;
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(inferred).toBeGreaterThan(0);
});
